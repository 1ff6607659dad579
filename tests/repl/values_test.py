"""What the prompt computes and prints."""

import re
import unittest
from pathlib import Path

from driver import PromptTest, pasted

MANUAL = Path(__file__).resolve().parents[2] / "docs/repl.md"


class ValuesTest(PromptTest):
    def test_the_session_in_the_manual_goes_as_shown(self) -> None:
        session = MANUAL.read_text(encoding="utf-8").split("```")[1]
        exchanges = re.split(r"^(?:td>|\.\.\.) ", session, flags=re.MULTILINE)[1:]
        self.assertGreater(len(exchanges), 5)
        for exchange in exchanges:
            self.expect(*exchange.splitlines())

    def test_a_model_trains_under_jit(self) -> None:
        program = """
            td::nn::Linear line(1, 1, td::Rngs(0));
            td::optim::SGD sgd(line, {.learning_rate = 0.25});
            auto x = td::tensor({{-1.f}, {1.f}}), y = 3 * x + 2;
            auto loss = [&](const td::nn::Linear& m) { return td::mean(td::square(m(x) - y)); };
            auto step = td::jit([&] { sgd.update(line, td::grad(loss)(line)); });
            for (int i = 0; i < 50; ++i) step();
            auto [definition, parameters] = td::split(line, td::of_kind<td::Param>);
            td::tree::map([](const td::Tensor& t) { return td::round(t * 100) / 100; }, line)"""
        self.expect(
            pasted(program),
            "Linear",
            "  weight: Param float32 [1, 1] = [[3.]]",
            "  bias: Param float32 [1] = [2.]",
            "  quantized: none",
            "  lora: none",
        )

    def test_any_type_prints_and_what_is_large_is_abridged(self) -> None:
        program = r"""
            struct Ring { std::shared_ptr<Ring> next; };
            struct All {
              td::Tensor small, large, undefined;
              std::map<std::string, std::variant<int, std::string>> named;
              std::vector<double> numbers;
              std::unique_ptr<std::mutex> opaque;
              std::shared_ptr<Ring> ring;
            };
            auto ring = std::make_shared<Ring>();
            ring->next = ring;
            All{td::eye(2), td::reshape(td::arange(600), {20, 30}), {}, {{"é", "a\"\n"}},
                std::vector(41, 0.5), std::make_unique<std::mutex>(), ring}"""
        self.expect(
            pasted(program),
            "All",
            "  small: float32 [2, 2]",
            "    [[1. 0.]",
            "     [0. 1.]]",
            "  large: int64 [20, 30] = 0 1 2 ... 597 598 599",
            "  undefined: undefined tensor",
            "  named: map of 1",
            r'    é: "a\"\n"',
            f"  numbers: vector of 41 = [{'0.5, ' * 10}..., 0.5, 0.5, 0.5]",
            "  opaque: <mutex>",
            "  ring: Ring",
            "    next: same as ring",
        )
        self.expect("td::arange(2000)", "int64 [2000] = [   0    1    2 ... 1997 1998 1999]")
        self.assertEqual(len(self.enter("td::zeros({4, 4, 4, 4, 4, 4})").splitlines()), 26)
        lines = self.enter("std::vector<Ring>(100)").splitlines()
        self.assertEqual(
            lines[19:23], ["  9: Ring", "    next: none", "  ... 87 more", "  97: Ring"]
        )
        self.expect('std::string("a table\\nof two lines\\n")', "a table", "of two lines")
        self.expect('td::eye(2); std::cout << "no newline"', "no newline")

    def test_declarations_mean_what_they_do_in_a_program(self) -> None:
        (self.folder / "mine.hpp").write_text("inline int seven() { return 7; }\n")
        program = """
            #include <tendril/tendril.hpp>
            #include "mine.hpp"
            const int n = 2;
            std::array<int, n> größe{3, 4}
            auto by_value = [größe] { return größe[0]; };
            auto by_reference = [&größe] { return größe[0]; };
            decltype(größe) copy = größe;
            größe[0] = 5;
            n * seven()"""
        self.expect(pasted(program), "14")
        (self.folder / "mine.hpp").write_text("half edited")
        self.expect("by_value() * 100 + by_reference() * 10 + copy[0] + seven()", "360")

    def test_a_name_can_be_defined_again(self) -> None:
        self.expect("struct P { int a; }; P p{1}; int f(P p) { return p.a; }")
        self.expect("int g() { return f(p); }")
        self.expect("auto y1 = 1; auto y1 = 2.5; y1", "2.5")  # <cmath> has a y1 too.
        self.expect("int f(double) { return 7; } f(p) + f(0.5)", "8")
        self.expect("int f(P p) { return -p.a; }", "note: the earlier 'f' is still used by 'g'")
        self.expect("f(p) * 10 + g()", "-9")
        self.expect(
            "struct P { int b; int twice() const; };",
            "note: the earlier 'P' is still used by 'p', 'f', 'g'",
        )
        self.expect("int P::twice() const { return 2 * b; } P{4}.twice()", "8")
        self.expect(
            "namespace n { int a = 1; } auto p = 2; namespace n { int b = p; }",
            "note: the earlier 'p' is still used by 'g'",
        )
        self.expect("n::a + n::b", "3")


if __name__ == "__main__":
    unittest.main()
