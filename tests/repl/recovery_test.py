"""A mistake at the prompt costs its own input and nothing else."""

import unittest

from driver import PromptTest, pasted

CRASH = "*static_cast<volatile int*>(nullptr) = 1;"
CRASHED = "Crashed: Segmentation fault."


class RecoveryTest(PromptTest):
    def test_an_input_that_does_not_compile_does_not_run_at_all(self) -> None:
        self.expect("int total = 1;")
        self.expect(
            pasted('total = 2;\nfor (auto c : "日本") totl += c;'),
            "error: use of undeclared identifier 'totl'; did you mean 'total'?",
            '  for (auto c : "日本") totl += c;',
            "                        ^",
        )
        self.expect("f(1))", "error: this ')' closes nothing", "  f(1))", "      ^")
        message = self.enter("td::grad([](td::Tensor) { return 1; })(td::ones({}))")
        self.assertRegex(message, "^error: .*grad: the function must return one Tensor")
        self.assertLess(len(message.splitlines()), 10)
        self.expect("total", "1")

    def test_an_exception_needs_no_restart_and_declares_nothing(self) -> None:
        self.expect("auto x = td::ones({2});")
        message = self.enter("auto x = td::matmul(td::eye(2), td::eye(3)); int later = 0;")
        self.assertRegex(message, r"^ShapeError: matmul: .*\nnote: not run, .*: int later = 0;$")
        self.expect("throw 1", "int: thrown and not caught")
        self.assertIn("undeclared identifier 'later'", self.enter("later"))
        self.expect("x", "float32 [2] = [1. 1.]")

    def test_a_crash_is_followed_by_a_silent_replay(self) -> None:
        self.expect('int n = 1; std::cout << "once";', "once")
        self.expect('{ n += 10; throw "partly"; }', "char const*: partly")
        replay = "Restarting, and replaying 3 statements."
        self.expect(f"{{ n = 0; {CRASH} }}", CRASHED, replay)
        self.expect("std::exit(3)", "The process exited with status 3.", replay)
        self.expect(
            "int missing(int); missing(1)",
            "error: declared, but not defined: missing(int)",
            "Restarting, and replaying 4 statements.",
        )
        self.expect("n", "11")

    def test_a_replay_leaves_out_only_what_no_longer_works(self) -> None:
        (self.folder / "file").touch()
        self.expect('bool there() { return std::ifstream("file").good(); }')
        self.expect("int a = there() ? 1 : throw 0; int b = a; assert(there()); int c = 3;")
        (self.folder / "file").unlink()
        lost = [line for line in self.enter(CRASH).splitlines() if line.startswith("Could not")]
        self.assertEqual(
            [line.removeprefix("Could not replay: ") for line in lost],
            ["int a = there() ? 1 : throw 0;", "int b = a;", "assert(there());"],
        )
        self.expect("c", "3")

    def test_ctrl_c_stops_a_loop_and_keeps_its_progress_even_through_a_replay(self) -> None:
        self.expect("long n = 0;")
        self.enter.press("while (true) if (++n == 5) std::cout << 6 * 7 << std::endl;\r")
        self.enter.wait_for("42")
        self.enter.interrupt()
        self.assertRegex(self.enter.answer(), r"Interrupted\.$")
        turns = self.enter("n")
        self.assertGreaterEqual(int(turns), 5)
        self.assertIn(CRASHED, self.enter(CRASH))
        self.expect("n", turns)

    def test_a_second_ctrl_c_stops_what_has_no_loop(self) -> None:
        self.expect("int n = 1;")
        self.enter.press('{ n = 2; printf("%d", 6 * 7); std::this_thread::sleep_for(')
        self.enter.press("std::chrono::hours(1)); }\r")
        self.enter.wait_for("42")
        self.enter.interrupt()
        self.enter.wait_for("Press Ctrl-C again")
        self.enter.interrupt()
        self.assertRegex(
            self.enter.answer(), r"Stopped\.\nRestarting, and replaying 1 statement\.$"
        )
        self.expect("n", "1")


if __name__ == "__main__":
    unittest.main()
