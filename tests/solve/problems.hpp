#pragma once

#include <cmath>

#include <tendril/solve.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"

namespace tendril::testing {

using T = const Tensor&;
using solve::Status;

inline Tensor number(double value) { return full({}, value, float64); }

inline Tensor numbers(const std::vector<double>& values) { return tensor(values); }

inline Tensor rosenbrock_residuals(T x) {
  const Tensor head = x[slice(0, -1)];
  return concat({10 * (x[slice(1, none)] - square(head)), 1 - head});
}

inline Tensor rosenbrock(T x) { return sum(square(rosenbrock_residuals(x))); }

}  // namespace tendril::testing
