"""The C++ that runs a statement, for each thing that the statement may be.

Note [Variables]. An exception in the initialiser of a global ends the process. So a variable is
a static of a function, which runs under the guard, and gets its global name only if that returns.
Its initialiser may then also hold what only a function allows, such as `[&]`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import declarations
from declarations import BASIC_TYPES, CLASS_KEYS, words
from lexer import at
from rewriting import RUNTIME, rewritten
from scope import Scope
from statements import Statement

DEFINITIONS = CLASS_KEYS | words(
    "concept consteval constexpr constinit extern namespace static_assert template typedef using"
)
BLOCKS = words("{ do for if switch try while")
LIBRARIES = words("Eigen std td tendril xt")
INTEGERS = (BASIC_TYPES - {"double", "float"}) | words("size_t ptrdiff_t")


@dataclass(frozen=True)
class Reading:
    """Each part runs only if those before it have finished. `scope` holds after the last."""

    parts: tuple[str, ...]
    scope: Scope
    # If it does not compile, that is no fault of the statement.
    is_guess: bool = False
    declares: bool = True


def enclosed(code: str, scope: Scope) -> str:
    opening = "".join(f"inline namespace {name} {{\n" for name in scope.namespaces)
    return f"{opening}{code}\n{'}' * len(scope.namespaces)}\n"


@dataclass(frozen=True)
class Reader:
    """Reads a statement in a scope. `number` makes the names in the code unique."""

    statement: Statement
    scope: Scope
    number: int

    def readings(self) -> Iterator[Reading]:
        """The likeliest is first."""
        tokens = self.statement.tokens
        names = declarations.variable_names(tokens)
        if tokens[0].kind == "directive":
            yield Reading((rewritten(self.statement, self.scope, is_global=True),), self.scope)
        elif declarations.namespace_name(tokens) in LIBRARIES:
            yield self.global_definition()
        elif self._is_definition():
            yield self._definition()
        elif not names:
            yield self._action()
        elif self._may_be_expression():
            yield self._action()
            yield self._variables(names)
        else:
            yield from self._constant(names)
            yield self._variables(names)
            if declarations.function_at_start(tokens):
                yield self._definition()

    def redefinitions(self) -> Iterator[Reading]:
        """The readings that hide what has the same name. See Note [Redefinition]."""
        tokens = self.statement.tokens
        function = declarations.function_at_start(tokens)
        if function and (function.name.startswith("operator") or not function.name):
            return
        inner = replace(self, scope=self.scope.nested(self.number))
        names = declarations.variable_names(tokens)
        if self._is_definition():
            yield inner._definition(overloads=False)
        elif names:
            yield from inner._constant(names)
            yield inner._variables(names)

    def global_definition(self) -> Reading:
        """Specialisations and members must be defined around what they belong to."""
        return Reading((rewritten(self.statement, self.scope, is_global=True) + ";",), self.scope)

    def _is_definition(self) -> bool:
        tokens = self.statement.tokens
        leading = {token.text for token in tokens[: declarations.skip_prefix(tokens) + 1]}
        return bool(leading & DEFINITIONS) or declarations.is_function_head(tokens)

    def _may_be_expression(self) -> bool:
        """As `a * b` may."""
        tokens = self.statement.tokens
        return (
            at(tokens, declarations.skip_name(tokens, 0)).text in ("*", "&", "&&", "(")
            and all(token.text != "=" for token in tokens)
        ) or self.scope.has(tokens[0].text, "variable")

    def _guarded(self, function: str, scope: Scope) -> str:
        call = f"{RUNTIME}::run([] {{ tendril_input_{self.number}(); }})"
        return enclosed(f"{function}\nint tendril_result_{self.number} = {call};", scope)

    def _action(self) -> Reading:
        tokens = self.statement.tokens
        code = rewritten(self.statement, self.scope)
        if tokens[-1].text != ";" and tokens[0].text not in BLOCKS | {"return"}:
            code = f"({code}), {RUNTIME}::Show()"
        function = f"void tendril_input_{self.number}() {{ {code}; }}"
        return Reading((self._guarded(function, self.scope),), self.scope, declares=False)

    def _variables(self, names: list[str]) -> Reading:
        """See Note [Variables]."""
        scope, function = self.scope, f"tendril_input_{self.number}"
        code = rewritten(self.statement, scope, as_local=True)
        tied = f"::std::tie({', '.join(names)})"
        body = f"[[clang::always_destroy]] static {code}; return {tied};"
        definition = f"inline auto {function}() {{ {body} }}"
        bindings = "\n".join(
            f"auto& [{name}] = {RUNTIME}::as_array(::std::get<{index}>({function}()));"
            for index, name in enumerate(names)
        )
        parts = (self._guarded(definition, scope), enclosed(bindings, scope))
        return Reading(parts, scope.declaring(names, "variable", self.statement.tokens))

    def _constant(self, names: list[str]) -> Iterator[Reading]:
        """`const int n = 3` must stay usable as a template argument."""
        tokens = self.statement.tokens
        head = tokens[: declarations.skip_type(tokens, declarations.skip_prefix(tokens))]
        texts = {token.text for token in head}
        is_integer = texts & INTEGERS or any(text.endswith("_t") for text in texts)
        if "const" in texts and is_integer and at(tokens, len(head)).text == names[0]:
            code = f"constinit {rewritten(self.statement, self.scope)};"
            declared = self.scope.declaring(names, "variable", tokens)
            yield Reading((enclosed(code, self.scope),), declared, is_guess=True)

    def _definition(self, *, overloads: bool = True) -> Reading:
        tokens, scope = self.statement.tokens, self.scope
        function = declarations.function_at_start(tokens)
        earlier = ""
        if function and function.name:
            overloads = overloads and scope.has(function.name, "function")
            if overloads and scope.names[function.name].namespaces != scope.namespaces:
                earlier = f"using ::{scope.qualified(function.name)};"
            scope = scope.declaring([function.name], "function", tokens, overloads=overloads)
        elif name := declarations.namespace_name(tokens):
            if scope.has(name, "namespace") and scope.names[name].namespaces != scope.namespaces:
                earlier = f"namespace {name} {{ using namespace ::{scope.qualified(name)}; }}"
            scope = scope.declaring([name], "namespace", tokens, overloads=True)
        elif name := declarations.type_name(tokens):
            scope = scope.declaring([name], "type", tokens)
        elif names := declarations.variable_names(tokens):
            scope = scope.declaring(names, "variable", tokens)
        return Reading((enclosed(f"{earlier}{rewritten(self.statement, scope)};", scope),), scope)
