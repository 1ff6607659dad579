#pragma once

#include <cstdint>

#include "support/op_table.hpp"

namespace tendril::testing {

/// Numbers that every dtype but bool holds, whose neighbours differ; between -4 and 4, or 0 and 8
/// for an unsigned dtype. On the CPU.
Tensor varied(const Shape& shape, DType dtype = float32, std::uint64_t seed = 0);

/// Checks that `op` on copies of `x` in the GPU needs no fallback, and gives what it does on the
/// CPU. The `tolerance` is relative to the largest result; with 0, the values must be equal.
void expect_as_on_cpu(const Op& op, const Tensors& x, double tolerance = 0);

}  // namespace tendril::testing
