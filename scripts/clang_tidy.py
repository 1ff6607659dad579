"""Runs clang-tidy on files of this checkout, and remembers what passed.

A pass is remembered under a hash of everything that decides it: the tool, its settings, the flags,
and the content of the source and of each header that it reads. The checkout's own path is left
out, so worktrees and fresh clones share one cache.
"""

import argparse
import functools
import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

# Version 22 does not search the system's headers for findings, and takes under half the time.
CLANG_TIDY = shutil.which("clang-tidy-22") or "clang-tidy-19"
SCAN_DEPENDENCIES = "clang-scan-deps-19"
ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tendril/clang-tidy"

# Not part of the build: programs that must not compile, and those that need a peer's headers.
SKIPPED = (ROOT / "tests/compile_errors", ROOT / "benchmarks/peers")


@dataclass(frozen=True)
class Unit:
    """One compilation of a source file."""

    source: Path
    compiler: str
    flags: tuple[str, ...]

    @property
    def instruction_set(self) -> tuple[str, ...]:
        return tuple(flag for flag in self.flags if flag.startswith("-m"))

    @functools.cached_property
    def inputs(self) -> frozenset[Path]:
        """The source and every header that it reads; empty if a header is missing."""
        command = [self.compiler, *self.flags, "-c", str(self.source)]
        scan = subprocess.run(
            [SCAN_DEPENDENCIES, "-format=experimental-full", "--", *command], capture_output=True
        )
        if scan.returncode != 0:
            return frozenset()
        files = json.loads(scan.stdout)["translation-units"][0]["commands"][0]["file-deps"]
        return frozenset(Path(os.path.normpath(file)) for file in files)


def read_units(build: Path) -> list[Unit]:
    units = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        compiler, *arguments = shlex.split(entry["command"])
        if not source.is_relative_to(build):
            units.append(Unit(source, compiler, tuple(arguments[: arguments.index("-o")])))
    return units


def without_repeats(units: list[Unit]) -> list[Unit]:
    """Keeps the widest build of each source that is compiled once per instruction set.

    A source that asks which set it is built for keeps every build, and so also takes the vector
    shim through each of its branches.
    """
    widest = {unit.source: unit for unit in sorted(units, key=lambda u: len(u.instruction_set))}
    return [u for u in units if u is widest[u.source] or "TENDRIL_ISA_" in u.source.read_text()]


def select(units: list[Unit], files: set[Path], pool: ThreadPoolExecutor) -> list[Unit]:
    """The units of the sources among `files`, and enough others to read each of the headers."""
    chosen = [unit for unit in units if unit.source in files]
    unread = files.difference(*pool.map(lambda unit: unit.inputs, chosen))
    unread -= {unit.source for unit in chosen}
    if unread:
        list(pool.map(lambda unit: unit.inputs, units))
    for file in sorted(unread):
        if any(file in unit.inputs for unit in chosen):
            continue
        if readers := [unit for unit in units if file in unit.inputs]:
            chosen.append(min(readers, key=lambda unit: len(unit.inputs)))
        else:
            print(f"{file.relative_to(ROOT)}: not checked, as nothing in the build reads it")
    return chosen


@functools.cache
def content_hash(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


@functools.cache
def tool_version() -> str:
    return subprocess.check_output([CLANG_TIDY, "--version"], text=True).splitlines()[0]


@functools.cache
def compiler_headers(compiler: str) -> str:
    """The folder of the compiler's own headers, which has the `omp.h` that the tool's may lack."""
    folder = subprocess.check_output([compiler, "-print-resource-dir"], text=True).strip()
    return f"{folder}/include"


def cache_entry(unit: Unit) -> Path:
    folders = {folder for file in unit.inputs for folder in file.parents}
    settings = {folder / ".clang-tidy" for folder in folders if folder.is_relative_to(ROOT)}
    files = unit.inputs | {file for file in settings if file.exists()}
    lines = [tool_version(), str(unit.source), shlex.join(unit.flags)]
    lines += (f"{file} {content_hash(file)}" for file in files)
    portable = sorted(line.replace(str(ROOT), "") for line in lines)
    return CACHE / hashlib.sha256("\n".join(portable).encode()).hexdigest()


def check(unit: Unit) -> tuple[bool, str]:
    """Whether the unit passes, and what to show for it."""
    start = time.monotonic()
    flags = [*unit.flags, "-idirafter", compiler_headers(unit.compiler)]
    result = subprocess.run(
        [CLANG_TIDY, "--quiet", str(unit.source), "--", *flags], capture_output=True, text=True
    )
    report = f"{unit.source.relative_to(ROOT)} ({time.monotonic() - start:.0f} s)"
    if result.returncode != 0:
        return False, f"{report}\n{result.stdout or result.stderr}"
    # A file that was edited during the run may not be the one that passed.
    own_files = (file for file in unit.inputs if file.is_relative_to(ROOT))
    if unit.inputs and all(content_hash(f) == content_hash.__wrapped__(f) for f in own_files):
        cache_entry(unit).touch()
    return True, report


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="holds compile_commands.json")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("files", type=Path, nargs="+", help="sources and headers")
    arguments = parser.parse_args()
    files = {file.resolve() for file in arguments.files}
    files = {file for file in files if not any(map(file.is_relative_to, SKIPPED))}
    CACHE.mkdir(parents=True, exist_ok=True)

    failures = 0
    with ThreadPoolExecutor(arguments.jobs) as pool:
        units = select(without_repeats(read_units(arguments.build.resolve())), files, pool)
        pending = [unit for unit in units if not cache_entry(unit).exists()]
        print(f"{len(pending)} to check, {len(units) - len(pending)} unchanged", flush=True)
        try:
            results = as_completed(pool.submit(check, unit) for unit in pending)
            for number, result in enumerate(results, start=1):
                passed, report = result.result()
                failures += not passed
                print(f"[{number}/{len(pending)}] {report}", flush=True)
        finally:
            pool.shutdown(cancel_futures=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
