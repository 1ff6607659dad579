#pragma once

#include "base/array_view.hpp"

// All arrays are dense, with one shape and one dtype: float32 or float64, or for sums and products
// also int64 or uint64. The running value has 64 bits, and each result is rounded from it once.

namespace tendril::detail::cpu {

void cumulative_sum(const ArrayView& out, const ArrayView& in, int axis);
void cumulative_product(const ArrayView& out, const ArrayView& in, int axis);

/// out[i] = factors[i] out[i - 1] + terms[i], which is just terms[i] at i = 0 and at a zero factor.
void recurrence(const ArrayView& out, const ArrayView& factors, const ArrayView& terms, int axis);

}  // namespace tendril::detail::cpu
