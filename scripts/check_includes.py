"""Checks that includes point one way, tree <- core <- autodiff <- solve <- nn and from stage to
stage inside those, and that public headers include nothing private. Run it from the root of a
checkout, with the files to check."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

LAYERS = ("tree", "core", "autodiff", "solve", "nn")
# A file in one of these folders may include only its own and those before it.
STAGES = (
    *(
        f"lib/{name}"
        for name in ("base", "formulas", "scalar", "cpu", "core", "lowering", "ops", "debug")
    ),
    *(
        f"autodiff/src/{name}"
        for name in ("state", "program", "interpreters", "executable", "control", "transforms")
    ),
    "autodiff/src/algorithms",
)
UMBRELLA = Path("include/tendril/tendril.hpp")
PRIVATE_LIBRARIES = re.compile(r"absl/|xsimd/|xbyak/|oneapi/|dnnl|cblas\.h|omp\.h|mpi\.h")
STANDARD_HEADER = re.compile(r"[a-z_]+")
INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')


class Folder(NamedTuple):
    path: Path
    layer: str
    is_public: bool


FOLDERS = (
    Folder(Path("tree/include"), "tree", is_public=True),
    Folder(Path("include"), "core", is_public=True),
    Folder(Path("lib"), "core", is_public=False),
    Folder(Path("autodiff/include"), "autodiff", is_public=True),
    Folder(Path("autodiff/src"), "autodiff", is_public=False),
    Folder(Path("solve/include"), "solve", is_public=True),
    Folder(Path("solve/src"), "solve", is_public=False),
    Folder(Path("nn/include"), "nn", is_public=True),
    Folder(Path("nn/src"), "nn", is_public=False),
)


def folder_of(file: Path) -> Folder | None:
    return next((folder for folder in FOLDERS if file.is_relative_to(folder.path)), None)


def stage_of(file: Path) -> int | None:
    return next((i for i, stage in enumerate(STAGES) if file.is_relative_to(stage)), None)


def resolve(name: str, file: Path) -> Path | None:
    """The file of this checkout that `#include name` in `file` reaches, if any."""
    bases = (file.parent, *(folder.path for folder in FOLDERS))
    candidates = (Path(os.path.normpath(base / name)) for base in bases)
    return next((candidate for candidate in candidates if candidate.is_file()), None)


def objection(file: Path, name: str) -> str | None:
    """Why `file` may not include `name`, or None if it may."""
    source = folder_of(file)
    if source is None:
        return None
    header = resolve(name, file)
    if header is None:
        if source.layer == "tree" and not STANDARD_HEADER.fullmatch(name):
            return "tree may use only the standard library"
        if source.is_public and PRIVATE_LIBRARIES.match(name):
            return "a public header may not include a private dependency"
        return None

    target = folder_of(header)
    if target is None:
        return "the library may not include files outside its folders"
    if source.is_public and not target.is_public:
        return "a public header may not include a private one"
    if source.layer in ("solve", "nn") and target.layer != source.layer and not target.is_public:
        return f"{source.layer} may use only the public API of the layers below it"
    source_layer = "nn" if file == UMBRELLA else source.layer
    target_layer = "autodiff" if header == UMBRELLA else target.layer
    if LAYERS.index(target_layer) > LAYERS.index(source_layer):
        return f"{source_layer} may not include {target_layer}"
    own, other = stage_of(file), stage_of(header)
    if own is not None and other is not None and other > own:
        return f"{STAGES[own]} may not include {STAGES[other]}"
    return None


def problems(file: Path) -> Iterator[str]:
    for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), start=1):
        if (include := INCLUDE.match(line)) and (reason := objection(file, include[1])):
            yield f"{file}:{number}: {include[1]}: {reason}"


if __name__ == "__main__":
    sys.exit("\n".join(line for name in sys.argv[1:] for line in problems(Path(name))) or None)
