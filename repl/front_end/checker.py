"""Compiles each statement before clang-repl sees it, since clang-repl does not survive errors.

A check compiles only the earlier declarations that the statement needs, so that it stays quick. A
chain of precompiled headers would do as much, but crashes clang 19.
"""

import itertools
import re
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import diagnostics
from readings import Reader, Reading, enclosed
from scope import Scope
from statements import Statement
from toolchain import Toolchain

REDEFINITION = re.compile(r"redefinition|redeclar|cannot be overloaded|conflicts with")
MISPLACED = re.compile(r"does not enclose|not in a namespace enclosing|at global scope")
OTHER_HEADER = re.compile(r"\s*#\s*include(?!\s*<([a-z_]+|tendril/\w+\.hpp)>)")
QUALIFIED = re.compile(r"(\.|->|::)\s*\w*$")
COMPLETION = re.compile(r"^COMPLETION: (?!Pattern|_|tendril_)(\w+)(?: :|$)", re.MULTILINE)
OPTIONS = (
    "-fno-caret-diagnostics",
    "-fno-diagnostics-show-option",
    "-fno-diagnostics-fixit-info",
    "-fno-crash-diagnostics",
    "-ftemplate-backtrace-limit=0",
    "-ferror-limit=5",
    "-Werror=return-type",
    "-Wno-unused-value",
    "-Wno-dangling-else",
    "-Wno-pragma-once-outside-header",
)


@dataclass(frozen=True)
class Step:
    """A statement that compiles, as files for clang-repl."""

    statement: Statement
    files: tuple[Path, ...]
    before: Scope
    after: Scope
    warnings: str


class CompileError(Exception):
    """Holds the compiler's output for each reading, of which the likeliest is first."""


class Checker:
    def __init__(self, toolchain: Toolchain, folder: Path) -> None:
        self._toolchain = toolchain
        self._folder = folder
        self._numbers = itertools.count(1)

    def check(self, statement: Statement, scope: Scope) -> Step:
        """Raises `CompileError`."""
        reader = Reader(statement, scope, next(self._numbers))
        try:
            step = self._first_that_compiles(reader, reader.readings())
        except CompileError as error:
            messages = [diagnostics.first_error(output) for output in error.args]
            if any(map(MISPLACED.search, messages)):
                return self._first_that_compiles(reader, [reader.global_definition()])
            if any(map(REDEFINITION.search, messages)) and (again := list(reader.redefinitions())):
                return self._first_that_compiles(reader, again)
            if diagnostics.UNKNOWN.search(messages[0]):
                # The compiler can suggest only a name that it has seen.
                return self._first_that_compiles(reader, reader.readings(), sees_all=True)
            raise
        if OTHER_HEADER.match(statement.tokens[0].text):
            return replace(step, after=self._precompiled(step.after))
        return step

    def completions(self, text: str, scope: Scope) -> list[str]:
        """The names that can complete the word at the end of `text`."""
        code = enclosed(f"void tendril_input() {{\n{text}\0", scope).partition("\0")[0]
        source = self._write(f"{scope.code_for(code)}\n{code}")
        *lines, last = source.read_bytes().split(b"\n")
        place = f"-code-completion-at={source}:{len(lines) + 1}:{len(last) + 1}"
        result = self._compile(scope.header, "-fsyntax-only", "-Xclang", place, source)
        is_member = QUALIFIED.search(text)
        return sorted({*COMPLETION.findall(result.stdout), *(() if is_member else scope.names)})

    def _first_that_compiles(
        self, reader: Reader, readings: Iterable[Reading], *, sees_all: bool = False
    ) -> Step:
        before, outputs = reader.scope, []
        for reading in readings:
            code = "\n".join(reading.parts)
            source = self._write(quietly(before.code_for(None if sees_all else code)) + code)
            result = self._compile(before.header, "-fsyntax-only", source)
            if result.returncode == 0:
                files = tuple(map(self._write, reading.parts))
                after = reading.scope.with_code(code, before) if reading.declares else before
                return Step(reader.statement, files, before, after, result.stderr)
            if result.returncode < 0:
                raise CompileError(f"error: the compiler was ended by signal {-result.returncode}")
            if not reading.is_guess:
                outputs.append(result.stderr)
        raise CompileError(*outputs)

    def _precompiled(self, scope: Scope) -> Scope:
        """Later checks must not read a header again: it may be large, or have been edited."""
        code = "\n".join(declaration.code for declaration in scope.declarations)
        source = self._write(f'#include "{self._toolchain.prelude}"\n{quietly(code)}')
        header = source.with_suffix(".pch")
        options = ("-fpch-instantiate-templates", "-Xclang", "-fmodules-embed-all-files")
        if self._compile(None, *options, "-xc++-header", source, "-o", header).returncode != 0:
            return scope
        return replace(scope, header=header, precompiled=len(scope.declarations))

    def _write(self, code: str) -> Path:
        file = self._folder / f"{next(self._numbers)}.cpp"
        file.write_text(code, encoding="utf-8", errors="surrogateescape")
        return file

    def _compile(
        self, header: Path | None, *arguments: str | Path
    ) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [self._toolchain.compiler, *self._toolchain.arguments(header), *OPTIONS, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )


def quietly(code: str) -> str:
    """The code without its warnings, which were shown when it was entered."""
    pragma = "#pragma clang diagnostic"
    return f'{pragma} push\n{pragma} ignored "-Weverything"\n{code}\n{pragma} pop\n'
