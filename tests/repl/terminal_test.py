"""Keys, history, commands, and input that is not a terminal."""

import shutil
import subprocess
import unittest

from driver import CTRL_A, CTRL_D, LAUNCHER, LEFT, UP, PromptTest


class TerminalTest(PromptTest):
    def test_a_line_can_be_edited_completed_and_dropped(self) -> None:
        self.expect(f"+ 3{LEFT}2{CTRL_A}100 ", "123")
        self.expect("int a_long_name = 5;")
        self.expect("a_lo\t + td::ones({2}).ndi\t()", "6")
        self.expect('if (false) puts("a");\x1b\relse puts("b");', "b")
        self.expect("void f() {")
        self.assertTrue(self.enter.is_continuing)
        self.enter.press("dropped")
        self.enter.wait_for("dropped")
        self.enter.interrupt()
        self.enter.answer()
        self.assertFalse(self.enter.is_continuing)
        self.expect("(1,")
        self.enter.press(CTRL_D)
        self.assertIn("error: this '(' is not closed", self.enter.answer())
        self.expect("a_long_name", "5")

    def test_an_input_of_several_lines_is_recalled_whole_in_the_next_session(self) -> None:
        self.expect("40 +")
        self.expect("2", "42")
        self.assertEqual(self.enter.leave(":quit\r"), 0)
        self.assertEqual(self.open()(UP), "42")

    def test_ctrl_d_runs_destructors_and_leaves_no_temporary_file(self) -> None:
        self.expect('std::ofstream file("out"); file << "kept";')
        self.assertEqual(self.enter.leave(), 0)
        self.assertEqual((self.folder / "out").read_text(), "kept")
        self.assertEqual(sorted(path.name for path in self.folder.iterdir()), ["out", "tendril"])

    def test_an_input_can_read_the_terminal(self) -> None:
        self.enter.press("int n; { std::cout << 6 * 7 << std::endl; std::cin >> n; } n + 1\r")
        self.enter.wait_for("42\r\n")
        self.expect("7", "7", "8")

    def test_commands(self) -> None:
        (self.folder / "a file.cpp").write_text("int n = 1;\nint main() {}\n")
        self.assertIn(":load FILE", self.enter(":help"))
        self.expect(":load a file.cpp")
        self.expect(":load a file.cpp")
        self.expect(":load b", "error: cannot read 'b': No such file or directory")
        self.expect(":lod", "error: the commands are :help [NAME], :load FILE, :reset and :quit")
        self.expect("n + main()", "1")
        self.expect(":reset")
        self.assertIn("undeclared identifier 'n'", self.enter("n"))

    @unittest.skipUnless(shutil.which("doxygen"), "Doxygen is not installed")
    def test_help_shows_the_signature_and_comment_of_a_name(self) -> None:
        text = self.enter(":help td::mean()")
        self.assertIn("mean, in <tendril/ops/reduction.hpp>", text)
        self.assertIn("Tensor mean(const Tensor& x, const Axes& axes = none, KeepDims keep", text)
        self.assertIn("The mean of nothing is NaN.", text)
        self.assertIn("std::size_t capacity = 64;", self.enter(":help JitOptions"))
        self.assertIn("Jitted::clear_cache, in", self.enter(":help clear_cache"))
        self.assertIn("enum class DType", self.enter(":help td::float32"))
        self.assertIn("stats::Gamma::log_prob", self.enter(":help log_prob"))
        self.assertIn("did you mean linalg::cholesky", self.enter(":help choleski"))


class PipeTest(unittest.TestCase):
    def test_values_and_errors_go_to_their_streams_and_a_failure_sets_the_status(self) -> None:
        script = 'int f()\n{\n  return 2;\n}\nif (f() < 0) puts("a");\nelse puts("b");\n'
        for text, expected in [
            (script, (0, "b\n", "")),
            ("throw 1\n3", (1, "3\n", "int: thrown and not caught\n")),
        ]:
            result = subprocess.run([LAUNCHER], input=text, capture_output=True, text=True)
            self.assertEqual((result.returncode, result.stdout, result.stderr), expected)


if __name__ == "__main__":
    unittest.main()
