"""Writes docs/api.md, which lists every public name under its header.

The headers are formatted, so a declaration at namespace scope is whatever starts in column 0.
"""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs/api.md"

INTRODUCTION = """\
# API reference

Every public name, under the header that declares it. There, its `///` comment gives the shapes, the
result and the errors. Names are in `tendril`, and all fall under the
[compatibility promise](compatibility.md). `./dev api` writes this page.
"""

# A header belongs to the first section whose pattern matches its path under `tendril/`.
SECTIONS = {
    "Trees": ("tree", "`<tendril/tree.hpp>`; see [trees](trees.md)."),
    "Ops": (
        "ops/",
        "`<tendril/core.hpp>`; see [arrays](ops/arrays.md), [elementwise](ops/math.md),\n"
        "[linear algebra](ops/linalg.md) and [networks](ops/networks.md).",
    ),
    "Transforms": (
        "transforms|detail/axis_choice",
        "`<tendril/tendril.hpp>`; see [transforms](transforms.md), [jit](jit.md),\n"
        "[control flow](control-flow.md) and [debugging](debugging.md).",
    ),
    "State": ("state", "`<tendril/tendril.hpp>`; see [state](state.md)."),
    "Networks": (
        "nn|optim",
        "`<tendril/nn.hpp>`; see [networks](networks.md) and [optimizers](optimizers.md).",
    ),
    "Solvers": ("solve", "`<tendril/solve.hpp>`; see [solvers](solvers.md)."),
    "Files": ("io", "`<tendril/tendril.hpp>`; see [files](files.md)."),
    "Raw arrays": ("interop", "Each adapter is its own include; see [raw arrays](raw-arrays.md)."),
    "Several processes": ("distributed", "`<tendril/distributed.hpp>`; see [MPI](distributed.md)."),
    "Back ends": ("backend", "`<tendril/backend.hpp>`; see [op lowering](op-lowering.md)."),
    "Tensors and the runtime": ("", "`<tendril/tendril.hpp>`; see [tensors](tensors.md)."),
}

DECLARATIONS = (
    r"(?:class|struct|enum class|concept|using) (?:\[\[\w+\]\] )?(?!enum)(\w+) ",
    r"(?!class|struct|using|static_assert)(?:[\w\[][^=(]*?[ &*])?(operator[^\s(]+|\w+)(?:[({;]| =)",
)
CONSTRAINTS_AND_SHORT_NAMESPACES = r"^template <.*>$|^namespace [\w:]*(detail|lowering) \{\n.*\n\}$"


def names_in(header: Path) -> Iterator[str]:
    text = header.read_text(encoding="utf-8")
    yield from re.findall(r"^///.*\n#define (\w+)", text, re.MULTILINE)
    text = re.sub(CONSTRAINTS_AND_SHORT_NAMESPACES, "", text, flags=re.MULTILINE)
    namespaces: list[str] = []
    for line in re.sub(r"decltype\([^()]*\)|<[^<>]*>(?= \w)", "T", text).splitlines():
        if opened := re.match(r"(?:inline )?namespace ([\w:]+) \{", line):
            namespaces.append(opened[1])
        elif line.startswith("}  // namespace"):
            namespaces.pop()
        elif found := next(filter(None, (re.match(each, line) for each in DECLARATIONS)), None):
            first, *rest = "::".join([*namespaces, found[1]]).split("::")
            if first == "tendril" and "detail" not in rest:
                yield "::".join(rest)
    if namespaces:
        sys.exit(f"{header}: found no end of namespace {namespaces[-1]}")


def page() -> str:
    rows: dict[str, list[str]] = {title: [] for title in SECTIONS}
    for folder in ("include", "tree/include", "autodiff/include", "nn/include", "solve/include"):
        for header in sorted((ROOT / folder).rglob("*.hpp")):
            path = header.relative_to(ROOT / folder / "tendril").as_posix()
            title = next(key for key, (pattern, _) in SECTIONS.items() if re.match(pattern, path))
            if names := [name.replace("|", "\\|") for name in dict.fromkeys(names_in(header))]:
                link = f"[{path}](../{header.relative_to(ROOT).as_posix()})"
                rows[title].append(f"| {link} | `{'`, `'.join(names)}` |\n")
    *others, tensors = (
        f"## {title}\n\n{text}\n\n| header | names |\n| --- | --- |\n{''.join(rows[title])}"
        for title, (_, text) in SECTIONS.items()
    )
    return "\n".join([INTRODUCTION, tensors, *others])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if the page is out of date")
    if not parser.parse_args().check:
        PAGE.write_text(page(), encoding="utf-8")
    elif PAGE.read_text(encoding="utf-8") != page():
        sys.exit("docs/api.md is out of date; run ./dev api")


if __name__ == "__main__":
    main()
