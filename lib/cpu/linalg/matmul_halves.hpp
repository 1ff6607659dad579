#pragma once

#include "base/array_view.hpp"

namespace tendril::detail::cpu {

/// `matmul` where one operand or both are of a half type, and no size is zero. It adds in float32.
void matmul_with_halves(const ArrayView& out, const ArrayView& a, const ArrayView& b);

}  // namespace tendril::detail::cpu
