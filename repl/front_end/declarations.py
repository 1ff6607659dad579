"""Recognises declarations by their form alone. Where that misleads, the compiler decides."""

from dataclasses import dataclass

from lexer import Token, Tokens, at


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


BASIC_TYPES = words(
    "auto bool char char8_t char16_t char32_t double float int long short signed unsigned void "
    "wchar_t"
)
SPECIFIERS = words(
    "const consteval constexpr constinit extern inline static thread_local typename volatile"
)
CLASS_KEYS = words("class enum struct union")
KEYWORDS = (
    BASIC_TYPES
    | SPECIFIERS
    | CLASS_KEYS
    | words(
        "alignof and bitand bitor case catch compl concept delete do else for goto if namespace "
        "new noexcept not operator or requires return sizeof static_assert switch template throw "
        "try typedef using while xor"
    )
)
AFTER_DECLARATOR = words("= ( { [ , ;") | {""}
AFTER_PARAMETERS = words("{ : -> & && const noexcept requires try")


@dataclass(frozen=True)
class Function:
    """`name` is empty for a member of a class. `parameters` is the index of their list."""

    name: str
    parameters: int


def is_name(token: Token) -> bool:
    return token.kind == "word" and token.text not in KEYWORDS


def is_unqualified(tokens: Tokens, index: int) -> bool:
    return is_name(tokens[index]) and at(tokens, index - 1).text not in (".", "->", "::", "~")


def skip_angles(tokens: Tokens, index: int, stops: tuple[str, ...] = ("=", ";")) -> int:
    """The index after the template arguments that start at `index`, if any do."""
    depth = 0
    for end in range(index, len(tokens)):
        depth += {"<": 1, ">": -1}.get(tokens[end].text, 0)
        if tokens[index].text != "<" or tokens[end].text in stops:
            break
        if depth == 0:
            return end + 1
    return index


def skip_name(tokens: Tokens, index: int) -> int:
    """The index after a name such as `std::vector<int>::iterator`, if one starts at `index`."""
    end = index
    start = index + (at(tokens, index).text == "::")
    while is_name(at(tokens, start)):
        end = skip_angles(tokens, start + 1)
        if at(tokens, end).text != "::":
            break
        start = end + 1
    return end


def skip_prefix(tokens: Tokens, index: int = 0) -> int:
    """The index after template heads, attributes and specifiers."""
    while True:
        token, following = at(tokens, index), at(tokens, index + 1)
        if token.text == "template":
            index = skip_angles(tokens, index + 1, stops=(";",))
        elif token.text in ("requires", "&&", "||") and index > 0:
            index = index + 2 if following.text == "(" else skip_name(tokens, index + 1)
        elif token.text in ("alignas", "__attribute__"):
            index += 2
        elif token.text in SPECIFIERS or (token.text == at(token.inside, 0).text == "["):
            index += 1
        else:
            return index


def skip_type(tokens: Tokens, index: int) -> int:
    if at(tokens, index).text == "decltype":
        return skip_name(tokens, index + 2) if at(tokens, index + 2).text == "::" else index + 2
    end = index if at(tokens, index).text in BASIC_TYPES else skip_name(tokens, index)
    while at(tokens, end).text in BASIC_TYPES | SPECIFIERS:
        end += 1
    return end


def skip_pointers(tokens: Tokens, index: int) -> int:
    while at(tokens, index).text in ("*", "&", "&&", "const"):
        index += 1
    return index


def function_at_start(tokens: Tokens) -> Function | None:
    """What the tokens declare, if they start like a function. `T x(1)` and `a * f(x)` do too."""
    start = skip_prefix(tokens)
    type_end = skip_type(tokens, start)
    if type_end == start:
        return None
    if at(tokens, type_end).text == "(":
        spelt = [token.text for token in tokens[start:type_end]]
        is_constructor = spelt[-2:-1] == ["::"] and spelt[-1] in spelt[:-1]
        return Function("", type_end) if is_constructor else None
    first = skip_pointers(tokens, type_end)
    end = skip_name(tokens, first)
    end += at(tokens, end).text == "::"
    if at(tokens, end).text in ("operator", "~"):
        opening = (i for i in range(end + 2, len(tokens)) if tokens[i].text == "(")
        parameters = next(opening, 0)
        name = "".join(token.text for token in tokens[end:parameters])
        return Function(name if end == first else "", parameters) if parameters else None
    if end == first or at(tokens, end).text != "(":
        return None
    return Function(tokens[first].text if end == first + 1 else "", end)


def has_parameters(parentheses: Token) -> bool:
    """Whether the parentheses plainly hold parameters, not arguments."""
    inside = parentheses.inside
    start = skip_prefix(inside)
    end = skip_type(inside, start)
    if at(inside, end).text in ("(", "{"):
        return False
    is_type = start > 0 or at(inside, start).text in BASIC_TYPES
    return is_type or (end > start and is_name(at(inside, end)))


def is_function_head(tokens: Tokens) -> bool:
    """Whether the tokens start like a function and like nothing else."""
    function = function_at_start(tokens)
    return function is not None and (
        at(tokens, function.parameters + 1).text in AFTER_PARAMETERS - {"&", "&&"}
        or tokens[function.parameters - 1].kind != "word"
        or has_parameters(tokens[function.parameters])
    )


def variable_names(tokens: Tokens) -> list[str]:
    """The variables that the tokens declare, if they have the form of such a declaration."""
    start = skip_prefix(tokens)
    index = skip_type(tokens, start)
    if index == start:
        return []
    bindings = at(tokens, skip_pointers(tokens, index))
    if bindings.text == "[" and tokens[start].text == "auto":
        return [token.text for token in bindings.inside if is_name(token)]
    names: list[str] = []
    while index < len(tokens):
        index = skip_pointers(tokens, index)
        token, following = at(tokens, index), at(tokens, index + 1)
        if is_name(token) and following.text in AFTER_DECLARATOR:
            names.append(token.text)
        elif [part.text for part in token.inside[:-1]] == ["*"] and following.text in ("(", "["):
            names.append(token.inside[-1].text)
        else:
            break
        while index < len(tokens) and tokens[index].text != ",":
            index = skip_angles(tokens, index + 1) if tokens[index].kind == "word" else index + 1
        index += 1
    return names


def type_name(tokens: Tokens) -> str:
    """The class, enumeration, alias or concept that the tokens declare, or else nothing."""
    index = skip_prefix(tokens)
    if at(tokens, index).text not in CLASS_KEYS | {"using", "concept"}:
        return ""
    index += 1 + (at(tokens, index + 1).text in CLASS_KEYS)
    is_declared = is_name(at(tokens, index)) and at(tokens, index + 1).text not in ("::", "<")
    return tokens[index].text if is_declared else ""


def namespace_name(tokens: Tokens) -> str:
    """The outermost namespace that the tokens open, or else nothing."""
    index = skip_prefix(tokens)
    is_opened = at(tokens, index).text == "namespace" and tokens[-1].text == "{"
    return tokens[index + 1].text if is_opened and is_name(tokens[index + 1]) else ""


def is_lambda(tokens: Tokens, index: int) -> bool:
    """Whether the token opens the captures of a lambda."""
    before = at(tokens, index - 1)
    if before.text in ("&", "&&"):
        before = at(tokens, index - 2)
    follows_operand = before.kind != "symbol" or before.text in ("(", "[", ">")
    return (
        tokens[index].text == "["
        and at(tokens, index + 1).text in ("(", "{", "<", "mutable")
        and (not follows_operand or before.text in ("", "return"))
    )
