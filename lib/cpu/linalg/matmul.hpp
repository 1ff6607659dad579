#pragma once

#include "base/array_view.hpp"

namespace tendril::detail::cpu {

/// Multiplies `a` [..., m, k] by `b` [..., k, n] into the dense `out` [..., m, n]. The leading axes
/// of `a` and `b` broadcast to those of `out`. All three have one dtype, which is not bool; or
/// one operand is of a half type, and the rest float32.
void matmul(const ArrayView& out, const ArrayView& a, const ArrayView& b);

/// The same for float32 `out` and `a`, and halves in `b` whose rows or columns are contiguous. No
/// size is zero.
void multiply_by_halves(const ArrayView& out, const ArrayView& a, const ArrayView& b);

}  // namespace tendril::detail::cpu
