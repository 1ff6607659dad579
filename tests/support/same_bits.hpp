#pragma once

#include <string>

#include <tendril/tensor.hpp>

namespace tendril::testing {

/// How `actual` differs from `expected` in shape, dtype, device or any bit, or nothing. All NaNs
/// count as one, since IEEE 754 leaves open which of two an op passes on.
std::string bit_mismatch(const Tensor& actual, const Tensor& expected);

/// Checks that there is no such difference.
void expect_same_bits(const Tensor& actual, const Tensor& expected);

}  // namespace tendril::testing
