"""The text of a statement as the compiler gets it, with the user's lines and columns kept."""

from collections.abc import Iterator
from typing import NamedTuple

import declarations
from lexer import Tokens, at, walk
from scope import Scope
from statements import Statement

RUNTIME = "::tendril::detail::repl"
STORAGE = ("static", "inline", "thread_local")


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def file_name(number: int) -> str:
    return f"<input {number}>"


def rewritten(
    statement: Statement, scope: Scope, *, is_global: bool = False, as_local: bool = False
) -> str:
    """`is_global` is for text outside the scope's namespaces, and `as_local` drops `static`."""
    tokens = statement.tokens
    edits: list[Edit] = []
    for siblings, index in walk(tokens):
        edits += interruptible_loop(siblings, index)
        edits += captured_variables(siblings, index, scope)
        edits += latest_definition(siblings, index, scope, is_global)
    if [token.text for token in tokens] == ["int", "main", "(", "{"]:
        # Inside a namespace it is an ordinary function.
        edits.append(Edit(tokens[-1].end - 1, tokens[-1].end - 1, "return 0;"))
    if as_local:
        prefix = tokens[: declarations.skip_type(tokens, declarations.skip_prefix(tokens))]
        edits += [Edit(token.start, token.end, "") for token in prefix if token.text in STORAGE]

    position, end = tokens[0].start, tokens[-1].end
    parts = []
    for edit in [*sorted(edits), Edit(end, end, "")]:
        line = statement.text.count("\n", 0, position) + 1
        indent = statement.text[:position].rpartition("\n")[2].encode(errors="surrogateescape")
        parts.append(f'\n#line {line} "{file_name(statement.number)}"\n{" " * len(indent)}')
        parts += [statement.text[position : edit.start], edit.text]
        position = edit.end
    return "".join(parts) + '\n#line 1 "<prompt>"\n'


def interruptible_loop(tokens: Tokens, index: int) -> Iterator[Edit]:
    keyword, head = tokens[index].text, at(tokens, index + 1)
    if keyword not in ("for", "while") or head.text != "(":
        return
    if keyword == "while" and at(tokens, index + 2).text in (";", ""):
        yield Edit(head.start + 1, head.start + 1, f"{RUNTIME}::turn(), ")
    else:
        yield Edit(head.end, head.end, f" if ({RUNTIME}::turn()) {{}} else")


def captured_variables(tokens: Tokens, index: int, scope: Scope) -> Iterator[Edit]:
    """`[x]` cannot capture a global, but `[x = x]` can."""
    if not declarations.is_lambda(tokens, index):
        return
    captures = tokens[index].inside
    for position, capture in enumerate(captures):
        first = position - (at(captures, position - 1).text == "&")
        neighbours = {at(captures, first - 1).text, at(captures, position + 1).text}
        if scope.has(capture.text, "variable") and neighbours <= {",", ""}:
            yield Edit(capture.end, capture.end, f" = {capture.text}")


def latest_definition(tokens: Tokens, index: int, scope: Scope, is_global: bool) -> Iterator[Edit]:
    """Hidden definitions are still seen by argument-dependent lookup and from the global scope."""
    token = tokens[index]
    if not declarations.is_unqualified(tokens, index):
        return
    if is_global and scope.redefines(token.text, "type"):
        yield Edit(token.start, token.end, scope.qualified(token.text))
    elif scope.redefines(token.text, "function") and at(tokens, index + 1).text == "(":
        before = at(tokens, index - 1)
        if not declarations.is_name(before) and before.text not in declarations.BASIC_TYPES:
            yield Edit(token.start, token.end, f"({token.text})")
