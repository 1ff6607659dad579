"""Cuts C++ text into tokens, with what is between brackets nested under the opening one."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

TOKEN = re.compile(
    r"""
      (?P<directive> ^[ \t]*\#(?:\\\n|/\*.*?\*/|[^\n])* )
    | (?P<space> \n | [^\S\n]+ | \\\n | //[^\n]* | /\*.*?\*/ )
    | (?P<literal> (?:u8|[uUL])?R"(?P<fence>[^\s()\\]*)\(.*?\)(?P=fence)"\w* )
    | (?P<unclosed> /\* | (?:u8|[uUL])?R"[^\s()\\]*\( )
    | (?P<text> (?:u8|[uUL])?(?:"(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*')\w* )
    | (?P<number> \.?\d(?:[eEpP][+-]|'\w|[\w.])* )
    | (?P<word> (?:[\w$]|[^\x00-\x7f\s])+ )
    | (?P<symbol> :: | -> | \+\+ | -- | && | \|\| | <=> | <<=? | \.\.\. | [-+*/%^&|<>=!]= | . )
    """,
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
WORD = re.compile(r"(?:[\w$]|[^\x00-\x7f\s])+")
CLOSERS = {"(": ")", "[": "]", "{": "}"}


@dataclass(frozen=True)
class Token:
    """`kind` names a group of `TOKEN`. An opening bracket ends after its closing one."""

    kind: str
    text: str
    start: int
    end: int
    inside: tuple["Token", ...] = ()


Tokens = Sequence[Token]
NOTHING = Token("nothing", "", 0, 0)


class MalformedError(Exception):
    """Text that cannot be cut into statements, because of what is at `offset`."""

    def __init__(self, message: str, offset: int) -> None:
        super().__init__(message)
        self.offset = offset


class UnfinishedError(MalformedError):
    """More lines may mend it."""


class UnclosedError(UnfinishedError):
    """It ends inside brackets, a comment or a raw string, where a blank line means nothing."""


def tokenize(text: str) -> list[Token]:
    levels: list[list[Token]] = [[]]
    for match in TOKEN.finditer(text):
        token = Token(match.lastgroup or "", match[0], match.start(), match.end())
        if token.kind == "unclosed":
            raise UnclosedError(f"this '{token.text}' is not closed", token.start)
        if token.text in ('"', "'"):
            raise MalformedError(f"this {token.text} is not closed", token.start)
        if token.text in CLOSERS.values():
            inside = levels.pop()
            if not levels:
                raise MalformedError(f"this '{token.text}' closes nothing", token.start)
            opener = levels[-1][-1]
            if CLOSERS[opener.text] != token.text:
                raise MalformedError(f"expected '{CLOSERS[opener.text]}'", token.start)
            levels[-1][-1] = replace(opener, end=token.end, inside=tuple(inside))
        elif token.kind != "space":
            levels[-1].append(token)
            if token.text in CLOSERS:
                levels.append([])
    if len(levels) > 1:
        opener = levels[-2][-1]
        raise UnclosedError(f"this '{opener.text}' is not closed", opener.start)
    return levels[0]


def at(tokens: Tokens, index: int) -> Token:
    return tokens[index] if 0 <= index < len(tokens) else NOTHING


def walk(tokens: Tokens) -> Iterator[tuple[Tokens, int]]:
    """Every token at any depth, as its siblings and its index among them."""
    for index, token in enumerate(tokens):
        yield tokens, index
        yield from walk(token.inside)
