"""Runs scripts/check_includes.py on small checkouts with one include each."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/check_includes.py"
TREE = "tree/include/tendril/tree.hpp"
CORE = "include/tendril/tensor.hpp"
UMBRELLA = "include/tendril/tendril.hpp"
PRIVATE = "lib/base/pool.hpp"
AUTODIFF = "autodiff/include/tendril/grad.hpp"
TAPE = "autodiff/src/interpreters/tape.hpp"
LOOP = "autodiff/src/control/loop.hpp"
OP = "lib/ops/family.hpp"
NN = "nn/include/tendril/nn.hpp"
OPTIMIZER = "nn/src/adam.cpp"


def check(file: str, include: str) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as root:
        for name in (TREE, CORE, UMBRELLA, PRIVATE, AUTODIFF, TAPE, LOOP, OP, NN, OPTIMIZER):
            Path(root, name).parent.mkdir(parents=True, exist_ok=True)
            Path(root, name).write_text(f"#include {include}\n" if name == file else "")
        return subprocess.run(
            [sys.executable, SCRIPT, file], cwd=root, capture_output=True, text=True
        )


class CheckIncludesTest(unittest.TestCase):
    def test_includes_that_point_down_pass(self) -> None:
        for file, include in (
            (TREE, "<vector>"),
            (CORE, "<tendril/tree.hpp>"),
            (PRIVATE, "<absl/strings/str_cat.h>"),
            (TAPE, '"base/pool.hpp"'),
            (LOOP, '"interpreters/tape.hpp"'),
            (UMBRELLA, "<tendril/grad.hpp>"),
            (NN, "<tendril/tendril.hpp>"),
        ):
            with self.subTest(file=file, include=include):
                self.assertEqual(check(file, include).returncode, 0)

    def test_other_includes_fail_with_the_place_and_the_reason(self) -> None:
        for file, include, reason in (
            (TREE, "<tendril/tensor.hpp>", "tree may not include core"),
            (TREE, "<unistd.h>", "only the standard library"),
            (CORE, "<tendril/grad.hpp>", "core may not include autodiff"),
            (PRIVATE, "<tendril/tendril.hpp>", "core may not include autodiff"),
            (
                PRIVATE,
                '"../../autodiff/src/interpreters/tape.hpp"',
                "core may not include autodiff",
            ),
            (TAPE, '"control/loop.hpp"', "interpreters may not include autodiff/src/control"),
            (PRIVATE, '"ops/family.hpp"', "lib/base may not include lib/ops"),
            (AUTODIFF, "<tendril/nn.hpp>", "autodiff may not include nn"),
            (CORE, '"base/pool.hpp"', "a private one"),
            (CORE, "<xsimd/xsimd.hpp>", "private dependency"),
            (AUTODIFF, "<absl/strings/str_cat.h>", "private dependency"),
            (OPTIMIZER, '"base/pool.hpp"', "only the public API"),
        ):
            with self.subTest(file=file, include=include):
                result = check(file, include)
                self.assertEqual(result.returncode, 1)
                self.assertIn(f"{file}:1:", result.stderr)
                self.assertIn(reason, result.stderr)


if __name__ == "__main__":
    unittest.main()
