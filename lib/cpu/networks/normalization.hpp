#pragma once

#include <span>

#include "base/array_view.hpp"
#include "cpu/networks/normalization_kernels.hpp"

// All arrays are dense, and all float32 or all float64. The parameters are the scale and, for layer
// norm, the bias; each has one element for each column of `x`.

namespace tendril::detail::cpu {

void normalize(Normalization kind, const ArrayView& out, const ArrayView& x,
               std::span<const ArrayView> parameters, double eps);

/// `cotangents` are those of `x` and then of the parameters.
void normalize_backward(Normalization kind, std::span<const ArrayView> cotangents,
                        const ArrayView& d_out, const ArrayView& x, const ArrayView& scale,
                        double eps);

}  // namespace tendril::detail::cpu
