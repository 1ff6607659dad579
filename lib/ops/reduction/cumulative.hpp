#pragma once

#include <tendril/tensor.hpp>

namespace tendril::detail {

/// `x` moved one place along an `axis` that is not empty, with `first` in the free place.
Tensor delayed(const Tensor& x, int axis, Scalar first);

/// y[i] = factors[i] y[i - 1] + terms[i] along an `axis` that is not empty. It starts afresh at a
/// zero factor, even after an infinity. Both have one shape, and are float32 or float64.
Tensor recurrence(const Tensor& factors, const Tensor& terms, int axis);

}  // namespace tendril::detail
