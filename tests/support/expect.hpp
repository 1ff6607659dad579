#pragma once

#include <vector>

#include <tendril/tensor.hpp>

namespace tendril::testing {

/// Checks the shape, and the row-major elements within a relative and absolute `tolerance`.
void expect_values(const Tensor& actual, const Shape& shape, const std::vector<double>& expected,
                   double tolerance = 1e-6);

/// The same against another tensor, whose dtype must match too.
void expect_close(const Tensor& actual, const Tensor& expected, double tolerance = 1e-6);

}  // namespace tendril::testing
