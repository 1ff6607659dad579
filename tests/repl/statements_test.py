"""How the prompt cuts an input into statements, and what it takes them to declare."""

import unittest

import declarations
import statements
from lexer import MalformedError, tokenize


def pieces(text: str) -> list[str]:
    return [text[s.tokens[0].start : s.tokens[-1].end] for s in statements.split(text)]


class StatementsTest(unittest.TestCase):
    def test_each_of_these_is_one_statement_whatever_follows_it(self) -> None:
        whole = [
            "x",
            "auto x = f(a,\n b)",
            "a +\n b;",
            "std::cout\n << x;",
            "model\n .layers;",
            "struct A { int a; }",
            "struct A\n{\n int a;\n} a;",
            "td::Tensor\nloss(td::Tensor x)\n{\n return x;\n}",
            "template <class T = int>\n requires C<T> && (sizeof(T) > 1)\nT f(T x) { return x; }",
            "auto f() -> std::pair<int, int> { return {}; }",
            "A::A(int x) : a{x}, b{x} {}",
            "bool operator==(A a, A b) { return true; }",
            "auto f = [](int x) { return x; };",
            "Net net{{1, 2}};",
            "if (a) b;\nelse if (c) { d; }\nelse e;",
            "for (;;)\n x();",
            "do { x(); } while (a);",
            "try { x(); }\ncatch (A) {}\ncatch (...) {}",
            "namespace a::b { int x; }",
            'f(";)", \'}\', 1\'000, R"x(\n)" )x") /* ; */ + 1',
            "#define TWO \\\n 2",
            "#if A\n#ifdef B\nint a;\n#endif\n#endif",
            "größe * π",
        ]
        for text in whole:
            with self.subTest(text):
                self.assertFalse(statements.needs_more(text))
                self.assertEqual(pieces(f"{text}\nnext // }}\n"), [text, "next"])

    def test_these_wait_for_another_line(self) -> None:
        for text in [
            *("f(a,", "struct A", "struct A {", "struct A : B", "namespace a", "auto x =", "a <<"),
            *("template <class T>", "td::Tensor f(const Net& net)", "void f(int)", "if (a)"),
            *("for (;;)", "if (a) {} else", "do {}", "try {}", "/* a", 'R"(a', "#if A", "#if A \\"),
            "void f() {\n\n",
        ]:
            with self.subTest(text):
                self.assertTrue(statements.needs_more(text))

    def test_these_do_not_wait(self) -> None:
        for text in ["", "// (", "td::Rngs rngs(0)", "a * f(x)", "i++", "a +\n", "f(]", 'f("a']:
            with self.subTest(text):
                self.assertFalse(statements.needs_more(text))

    def test_a_command_does_not_continue_the_line_before_it(self) -> None:
        self.assertTrue(statements.continues("    : other;"))
        self.assertFalse(statements.continues(":quit"))

    def test_a_stray_bracket_or_quote_is_located(self) -> None:
        for text, offset in [("f(a))", 4), ("f(a]", 3), ('x = "a', 4), ("{ f(a", 3)]:
            with self.subTest(text), self.assertRaises(MalformedError) as raised:
                statements.split(text)
            self.assertEqual(raised.exception.offset, offset)

    def test_the_variables_of_a_declaration_are_found(self) -> None:
        for text, names in {
            "const auto& [a, b] = f();": "a b",
            "static unsigned long a = 1, *b, c[2]{};": "a b c",
            "std::map<int, std::vector<T>> a{}, b(c, d);": "a b",
            "auto a = std::tuple<int, T, U>(), b = a": "a b",
            "bool a = x < y, b = x > y;": "a b",
            "::td::Tensor const a": "a",
            "decltype(x) a = x": "a",
            "int (*a)(int) = f;": "a",
            "a = b": "",
            "a < b": "",
            "a[0] = 1": "",
            "f(a, b)": "",
            "a * b + c": "",
            "a and b": "",
            "delete a;": "",
        }.items():
            with self.subTest(text):
                self.assertEqual(declarations.variable_names(tokenize(text)), names.split())


if __name__ == "__main__":
    unittest.main()
