"""Turns the C++ samples of one page of the manual into a source file.

A sample is a ```cpp block. What the samples take for granted is declared in the page too, in a
comment that starts with `<!-- cpp`. Includes, types and functions go to namespace scope.
Statements go to `main`, in a scope that later samples can see and shadow.
"""

import argparse
import re
from collections.abc import Iterator
from pathlib import Path

PRELUDE = """\
#include <chrono>
#include <complex>
#include <iostream>
#include <map>

#include <tendril/nn.hpp>
#include <tendril/solve.hpp>
#include <tendril/stats.hpp>
#include <tendril/tendril.hpp>

namespace td = tendril;
"""

SAMPLE = re.compile(r"^```cpp\n(.*?)^```|^<!-- cpp\s(.*?)-->", re.MULTILINE | re.DOTALL)
KEYWORD = re.compile(r"#|(PYBIND11_MODULE|namespace|struct|class|template|using namespace)\b")
FUNCTION = re.compile(r"[\w:<>]+ \w+\((\)|(const|int|double|td::Tensor|Stream&) )")


def parts(sample: str) -> Iterator[tuple[int, str]]:
    """Each declaration or statement with the number of its first line, from 0."""
    for match in re.finditer(r"^(template <[^\n]*>\n)?\S.*(\n(|[\s}].*)$)*", sample, re.MULTILINE):
        yield sample.count("\n", 0, match.start()), match[0]


def source_of(page: Path) -> str:
    text = page.read_text(encoding="utf-8")
    outside: list[str] = []
    inside: list[str] = []
    samples = list(SAMPLE.finditer(text))
    for sample in samples:
        group = 1 if sample[1] is not None else 2
        first_line = text.count("\n", 0, sample.start(group)) + 1
        inside.append("{")
        for line, code in parts(sample[group]):
            is_declaration = KEYWORD.match(code) or FUNCTION.match(code)
            place = outside if is_declaration else inside
            place.append(f'#line {first_line + line} "{page.name}"\n{code}')
    # A page that has a `main` of its own is a whole program.
    if any("\nint main()" in part for part in outside):
        return "\n".join([*outside, ""])
    return "\n".join([PRELUDE, *outside, "int main() {", *inside, "}" * (len(samples) + 1), ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path)
    parser.add_argument("source", type=Path)
    arguments = parser.parse_args()
    arguments.source.write_text(source_of(arguments.page), encoding="utf-8")


if __name__ == "__main__":
    main()
