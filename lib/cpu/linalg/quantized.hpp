#pragma once

#include "base/array_view.hpp"

namespace tendril::detail::cpu {

/// Multiplies float32 `x` [m, k] by the transpose of the weights that int8 `codes` [n, k] and their
/// `scales` [n, groups] stand for, into float32 `out` [m, n]. All four are dense.
void quantized_matmul(const ArrayView& out, const ArrayView& x, const ArrayView& codes,
                      const ArrayView& scales);

}  // namespace tendril::detail::cpu
