#pragma once

// The values are from NumPy, SciPy, JAX and mpmath, through scripts/fixtures/scientific.py.

#include <cmath>
#include <complex>
#include <string>

#include <tendril/tendril.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"
#include "support/fixtures.hpp"

namespace tendril::testing {

using T = const Tensor&;
using Function = std::function<Tensor(T)>;
using namespace std::complex_literals;

inline Tensor fixture(const std::string& name) {
  static const auto entries = io::load(test_file("fixtures/scientific.npz"));
  return entries.at(name);
}

inline void expect_parts(T actual, T expected, double tolerance) {
  CHECK(actual.dtype() == expected.dtype());
  expect_close(stack({real(actual), imag(actual)}), stack({real(expected), imag(expected)}),
               tolerance);
}

}  // namespace tendril::testing
