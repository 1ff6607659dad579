#pragma once

#include "base/array_view.hpp"

namespace tendril::detail::cpu {

/// Multiplies `a` [..., m, k] by `b` [..., k, n] into the dense `out` [..., m, n]. The leading axes
/// of `a` and `b` broadcast to those of `out`. All three have one dtype, which is not bool.
void matmul(const ArrayView& out, const ArrayView& a, const ArrayView& b);

}  // namespace tendril::detail::cpu
