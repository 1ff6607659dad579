"""Builds small programs whose private names clash, with the groups of cmake/Unity.cmake."""

import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROJECT = f"""
cmake_minimum_required(VERSION 3.22)
project(groups CXX)
set(TENDRIL_UNITY_BUILD ON)
include("{ROOT}/cmake/Unity.cmake")
add_executable(program)
tendril_add_sources(program lib/first.cpp lib/second.cpp)
"""


class Groups(unittest.TestCase):
    def setUp(self) -> None:
        temporary = tempfile.TemporaryDirectory(suffix=" with a space")
        self.addCleanup(temporary.cleanup)
        self.folder = Path(temporary.name)
        (self.folder / "lib").mkdir()
        (self.folder / "CMakeLists.txt").write_text(PROJECT)

    def build(self, **files: str) -> str:
        for name, text in files.items():
            (self.folder / "lib" / name.replace("_", ".")).write_text(f"\n{text}\n")
        command = "cmake -S . -B build && cmake --build build 2>&1"
        done = subprocess.run(command, shell=True, cwd=self.folder, capture_output=True, text=True)
        return done.stdout

    def result(self) -> int:
        return subprocess.run(self.folder / "build/program").returncode

    def test_files_that_each_name_their_op_share_a_group(self) -> None:
        log = self.build(
            first_cpp="const int kOp = 1;\nint first() { return kOp; }",
            second_cpp="const int kOp = 20;\nint main() { int first(); return first() + kOp; }",
        )
        self.assertEqual((log.count("Building"), "one by one" in log), (1, False))
        self.assertEqual(self.result(), 21)

    def test_a_call_does_not_reach_a_neighbours_better_overload(self) -> None:
        self.build(
            first_cpp="static int pick(int) { return 1; }",
            second_cpp="static int pick(long) { return 2; }\nint main() { return pick(0); }",
        )
        self.assertEqual(self.result(), 2)

    def test_a_clash_with_a_header_is_compiled_file_by_file_and_follows_edits(self) -> None:
        log = self.build(
            first_cpp="const int kValue = 1;\nint first() { return kValue; }",
            value_hpp="const int kValue = 20;",
            second_cpp='#include "value.hpp"\nint main() { int first(); return first() + kValue; }',
        )
        self.assertIn("one by one", log)
        self.assertEqual(self.result(), 21)
        self.build(value_hpp="const int kValue = 30;")
        self.assertEqual(self.result(), 31)

    def test_a_mistake_stops_the_build_with_its_message(self) -> None:
        log = self.build(first_cpp="int first();", second_cpp="int main() { return missing; }")
        self.assertRegex(log, r"second\.cpp:2:\d+: error: .*missing")
        self.assertFalse((self.folder / "build/program").exists())


if __name__ == "__main__":
    unittest.main()
