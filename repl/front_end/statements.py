"""Cuts an input into statements, and knows when it needs more lines."""

import re
from dataclasses import dataclass

import declarations
from declarations import CLASS_KEYS, KEYWORDS, is_name
from lexer import MalformedError, Token, Tokens, UnclosedError, UnfinishedError, at, tokenize

CONDITIONAL = re.compile(r"\s*#\s*(if|endif)")
CONTINUATION = re.compile(r"\s*(else\b|catch\b|requires\b|<<|->|&&|\|\||[{?=]|\.\D|:\s|[-+*/] )")


@dataclass(frozen=True)
class Statement:
    """A statement, declaration or directive of the input `text`, whose number is `number`."""

    text: str
    number: int
    tokens: tuple[Token, ...]

    @property
    def summary(self) -> str:
        first, *rest = self.text[self.tokens[0].start : self.tokens[-1].end].splitlines()
        return f"{first[:60]} ..." if rest or len(first) > 60 else first


def split(text: str, number: int = 0) -> list[Statement]:
    """Raises `MalformedError`. A statement that ends with its line needs no semicolon."""
    if text.endswith("\\"):
        raise UnfinishedError("expected another line", len(text) - 1)
    tokens = tokenize(text)
    statements = []
    while tokens:
        length = statement_length(text, tokens)
        if tokens[0].text != ";":
            statements.append(Statement(text, number, tuple(tokens[:length])))
        tokens = tokens[length:]
    return statements


def needs_more(text: str) -> bool:
    """A blank line ends an input whose brackets are closed, so that its error is shown."""
    try:
        split(text)
    except UnfinishedError as error:
        return isinstance(error, UnclosedError) or bool(text.rpartition("\n")[2].strip())
    except MalformedError:
        pass
    return False


def continues(line: str) -> bool:
    """Whether a line belongs with the one before it, even if that could stand alone."""
    return CONTINUATION.match(line) is not None


def statement_length(text: str, tokens: Tokens) -> int:
    def require(index: int) -> int:
        if index >= len(tokens):
            raise UnfinishedError("expected more after this", tokens[-1].end - 1)
        return index

    def after_statement(index: int) -> int:
        return index + statement_length(text, tokens[require(index) :])

    first = tokens[0]
    if first.kind == "directive":
        return directive_length(tokens)
    if first.text in ("{", ";"):
        return 1
    if first.text in ("if", "for", "while", "switch"):
        end = after_statement(2 + (at(tokens, 1).text == "constexpr"))
        has_else = first.text == "if" and at(tokens, end).text == "else"
        return after_statement(end + 1) if has_else else end
    if first.text == "do":
        end = require(after_statement(1) + 1) + 1
        return end + (at(tokens, end).text == ";")
    if first.text == "try":
        end = require(4) + 1
        while at(tokens, end).text == "catch":
            end = require(end + 2) + 1
        return end

    for end, token in enumerate(tokens, start=1):
        following = at(tokens, end)
        if token.text == ";" or (token.text == "{" and closes_body(tokens[:end], following)):
            return end
        ends_line = end == len(tokens) or "\n" in text[token.end : following.start]
        if ends_line and can_end(tokens[:end]) and starts_anew(tokens, end):
            return end
    return require(len(tokens))


def directive_length(tokens: Tokens) -> int:
    """All from `#if` to `#endif` counts as one."""
    depth = 0
    for end, token in enumerate(tokens, start=1):
        if token.kind == "directive" and (match := CONDITIONAL.match(token.text)):
            depth += 1 if match[1] == "if" else -1
        if depth <= 0:
            return end
    raise UnclosedError("expected #endif", tokens[0].start)


def closes_body(tokens: Tokens, following: Token) -> bool:
    """Whether the last token is the body of a function or a namespace."""
    if tokens[0].text == "extern" and at(tokens, 1).kind == "text" and len(tokens) == 3:
        return True
    if at(tokens, declarations.skip_prefix(tokens)).text == "namespace":
        return True
    return declarations.is_function_head(tokens) and following.text not in (",", "{", "catch")


def can_end(tokens: Tokens) -> bool:
    """Whether a semicolon is all that the tokens may lack."""
    last = tokens[-1]
    if last.text in KEYWORDS or (
        last.kind == "symbol" and last.text not in ("(", "[", "{", "++", "--", ">")
    ):
        return False
    first = at(tokens, declarations.skip_prefix(tokens))
    texts = [token.text for token in tokens]
    if first.text in CLASS_KEYS | {"namespace", ""} or texts[0] == "template":
        return "=" in texts[declarations.skip_prefix(tokens) :] or "{" in texts
    return not declarations.is_function_head(tokens)


def starts_anew(tokens: Tokens, index: int) -> bool:
    """Whether the token at the start of a line cannot go on from those before it."""
    token, before = at(tokens, index), tokens[index - 1]
    if token.kind == "symbol" or token.kind == before.kind == "text":
        return False
    if token.text in ("and", "or", "xor", "noexcept", "requires", "mutable"):
        return False
    follows_type = declarations.skip_type(tokens, declarations.skip_prefix(tokens)) == index
    is_declarator = before.text == ">" or declarations.is_function_head(tokens)
    return not (follows_type and is_name(token) and is_declarator)
