"""What the inputs so far have declared.

Note [Redefinition]. C++ cannot replace a declaration, but an inner scope can hide it. So a
redefinition opens a namespace inside the current one, and all later inputs go there. The
namespaces are inline, so that templates find operators and the global scope finds types.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import declarations
from lexer import WORD, Tokens, at, walk

NAMESPACE_PREFIX = "tendril_scope_"
# Functions that are called without being named.
IMPLICIT = re.compile(r"operator|(begin|data|end|get|size|swap)$")
Kind = Literal["variable", "function", "type", "namespace"]


@dataclass(frozen=True, eq=False)
class Name:
    kind: Kind
    namespaces: tuple[str, ...]
    hides_another: bool
    # A function, a type, or a variable with a lambda: what reads other names later on.
    is_code: bool
    uses: frozenset[str]


@dataclass(frozen=True, eq=False)
class Declaration:
    """Code that later inputs may need: if it has `names`, only those that mention one."""

    code: str
    names: frozenset[str]


@dataclass(frozen=True, eq=False)
class Scope:
    """The precompiled `header` holds the first `precompiled` of the `declarations`."""

    header: Path
    precompiled: int = 0
    declarations: tuple[Declaration, ...] = ()
    namespaces: tuple[str, ...] = ()
    names: Mapping[str, Name] = field(default_factory=dict)

    def nested(self, number: int) -> "Scope":
        return replace(self, namespaces=(*self.namespaces, f"{NAMESPACE_PREFIX}{number}"))

    def with_code(self, code: str, before: "Scope") -> "Scope":
        """Keeps the code that has declared whatever is new since `before`."""
        new = {name for name, entry in self.names.items() if entry is not before.names.get(name)}
        kinds = {self.names[name].kind for name in new}
        is_implicit = kinds & {"type", "namespace"} or any(map(IMPLICIT.match, new))
        declaration = Declaration(code, frozenset(() if is_implicit else new))
        return replace(self, declarations=(*self.declarations, declaration))

    def code_for(self, code: str | None) -> str:
        """What must come between `header` and this code, or for None, any code."""
        rest = self.declarations[self.precompiled :]
        needed = {each for each in rest if code is None or not each.names}
        unread = [code or "", *(each.code for each in needed)]
        while unread:
            mentioned = set(WORD.findall(unread.pop()))
            found = {each for each in rest if each.names & mentioned} - needed
            needed |= found
            unread += (each.code for each in found)
        return "\n".join(each.code for each in rest if each in needed)

    def has(self, name: str, kind: Kind) -> bool:
        return name in self.names and self.names[name].kind == kind

    def redefines(self, name: str, kind: Kind) -> bool:
        return self.has(name, kind) and self.names[name].hides_another

    def qualified(self, name: str) -> str:
        return "::".join((*self.names[name].namespaces, name))

    def declaring(
        self, names: list[str], kind: Kind, tokens: Tokens, *, overloads: bool = False
    ) -> "Scope":
        """The scope after the tokens have declared the names in its innermost namespace."""
        is_code = kind != "variable" or any(
            declarations.is_lambda(*place) for place in walk(tokens)
        )
        uses = frozenset(self._lasting_uses(tokens, is_code)) - set(names)
        declared = dict(self.names)
        for name in names:
            old = declared.get(name)
            hides = old is not None and (
                old.hides_another or (not overloads and old.namespaces != self.namespaces)
            )
            declared[name] = Name(kind, self.namespaces, hides, is_code, uses)
        return replace(self, names=declared)

    def left_behind(self, before: "Scope") -> Iterator[tuple[str, list[str]]]:
        """Each name that was redefined since `before`, with those that keep its old meaning."""
        kept = {name: old for name, old in before.names.items() if self.names[name] is old}
        for name, old in before.names.items():
            new = self.names[name]
            if new.hides_another and new.namespaces != old.namespaces:
                used = {name}
                while more := {user for user in kept.keys() - used if kept[user].uses & used}:
                    used |= more
                if users := [user for user in kept if user in used]:
                    yield name, users

    def _lasting_uses(self, tokens: Tokens, is_code: bool) -> set[str]:
        """The names whose meaning the declaration keeps, as `jit(f)` does and `f(x)` does not."""
        used, local = set(), set()
        called = {
            token.start
            for siblings, index in walk(tokens)
            if at(siblings, index + 1).text == "("
            for token in (siblings[index], *(each[i] for each, i in walk(siblings[index].inside)))
        }
        for siblings, index in walk(tokens):
            text, before = siblings[index].text, at(siblings, index - 1)
            if text not in self.names or not declarations.is_unqualified(siblings, index):
                continue
            name = self.names[text]
            is_called = siblings[index].start in called and name.kind != "type"
            follows_type = before.text in declarations.BASIC_TYPES | {">"} or (
                declarations.is_name(at(siblings, index - 1 - (before.text == "&")))
            )
            if follows_type:
                local.add(text)
            elif is_code or (name.is_code and not is_called):
                used.add(text)
        return used - local
