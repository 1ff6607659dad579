"""The programs and files that the build gives the prompt."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Toolchain:
    interpreter: Path
    compiler: Path
    prelude: Path
    precompiled: Path
    runtime: Path
    flags: tuple[str, ...]

    def arguments(self, header: Path | None) -> list[str]:
        """The compiler's arguments for code that follows a precompiled header, if any."""
        # clang-repl's language options differ from the header's, and a file that an input has
        # included may change afterwards. Validation would refuse both.
        unvalidated = ["-include-pch", str(header), "-Xclang", "-fno-validate-pch"]
        return [*self.flags, "-iquote", str(Path.cwd()), *(unvalidated if header else ())]
