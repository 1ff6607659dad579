#include <cmath>
#include <sstream>

#include <tendril/tendril.hpp>

#include "support/catch.hpp"

namespace td = tendril;
using td::to_string;

// The expected texts are what NumPy 2 prints for the same arrays.
TEST_CASE("tensors print as NumPy prints them") {
  CHECK(to_string(td::tensor(2.0)) == "2.0");
  CHECK(to_string(td::tensor(0.1f)) == "0.1");
  CHECK(to_string(td::tensor(1e20)) == "1e+20");
  CHECK(to_string(td::tensor(1.5e-7f)) == "1.5e-07");
  CHECK(to_string(td::tensor(true)) == "True");
  CHECK(to_string(td::tensor(-7)) == "-7");
  CHECK(to_string(td::tensor({1.f, 2.f})) == "[1. 2.]");
  CHECK(to_string(td::tensor({0.1f, -20.25f, 3.f})) == "[  0.1  -20.25   3.  ]");
  CHECK(to_string(td::tensor({1.0 / 3, 2.0})) == "[0.33333333 2.        ]");
  CHECK(to_string(td::tensor({1e-5, 1.0, 1e120})) == "[1.e-005 1.e+000 1.e+120]");
  CHECK(to_string(td::tensor({1.5f, 2000.f})) == "[1.5e+00 2.0e+03]");
  CHECK(to_string(td::tensor({2e6f, 3e6f})) == "[2.e+06 3.e+06]");
  CHECK(to_string(td::tensor({1e-5f, 1.2345678f})) == "[9.9999997e-06 1.2345678e+00]");
  CHECK(to_string(td::tensor({1.5, NAN, -INFINITY, -0.0})) == "[ 1.5  nan -inf -0. ]");
  CHECK(to_string(td::tensor({0.1, 0.333}, td::float16)) == "[0.1   0.333]");
  CHECK(to_string(td::tensor({true, false})) == "[ True False]");
  CHECK(to_string(td::tensor({{1, -20}, {300, 4}})) ==
        "[[  1 -20]\n"
        " [300   4]]");
  CHECK(to_string(td::tensor({UINT64_MAX})) == "[18446744073709551615]");
  CHECK(to_string(td::zeros({2, 0})) == "[]");
  CHECK(to_string(td::reshape(td::arange(8), {2, 2, 2})) ==
        "[[[0 1]\n"
        "  [2 3]]\n"
        "\n"
        " [[4 5]\n"
        "  [6 7]]]");
  CHECK(to_string(td::arange(30)) ==
        "[ 0  1  2  3  4  5  6  7  8  9 10 11 12 13 14 15 16 17 18 19 20 21 22 23\n"
        " 24 25 26 27 28 29]");
  CHECK(to_string(td::arange(2000)) == "[   0    1    2 ... 1997 1998 1999]");
  CHECK(to_string(td::reshape(td::arange(1100.0), {100, 11})) ==
        "[[0.000e+00 1.000e+00 2.000e+00 ... 8.000e+00 9.000e+00 1.000e+01]\n"
        " [1.100e+01 1.200e+01 1.300e+01 ... 1.900e+01 2.000e+01 2.100e+01]\n"
        " [2.200e+01 2.300e+01 2.400e+01 ... 3.000e+01 3.100e+01 3.200e+01]\n"
        " ...\n"
        " [1.067e+03 1.068e+03 1.069e+03 ... 1.075e+03 1.076e+03 1.077e+03]\n"
        " [1.078e+03 1.079e+03 1.080e+03 ... 1.086e+03 1.087e+03 1.088e+03]\n"
        " [1.089e+03 1.090e+03 1.091e+03 ... 1.097e+03 1.098e+03 1.099e+03]]");
  CHECK(to_string(td::reshape(td::arange(28.0), {2, 14}) / 4) ==
        "[[0.   0.25 0.5  0.75 1.   1.25 1.5  1.75 2.   2.25 2.5  2.75 3.   3.25]\n"
        " [3.5  3.75 4.   4.25 4.5  4.75 5.   5.25 5.5  5.75 6.   6.25 6.5  6.75]]");
}

TEST_CASE("a huge view prints at the cost of what is shown") {
  std::ostringstream stream;
  stream << td::broadcast_to(td::tensor(7), {std::int64_t{1} << 50});
  CHECK(stream.str() == "[7 7 7 ... 7 7 7]");
  CHECK(to_string(td::broadcast_to(td::tensor(7), {100'000, 100'000, 100'000}))
            .starts_with("[[[7 7 7 ... 7 7 7]\n"));
}

TEST_CASE("bfloat16 prints with the digits that it has") {
  CHECK(to_string(td::tensor({0.1, 3.14159}, td::bfloat16)) == "[0.1  3.14]");
}
