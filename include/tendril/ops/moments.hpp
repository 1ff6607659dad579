#pragma once

#include <span>

#include <tendril/tensor.hpp>

// Sums of squares over all of a float32 or float64 tensor, for losses and clipping. Nothing
// overflows or underflows on the way to a result that fits.

namespace tendril::detail {

/// `sum(square(x)) / divisor`.
Tensor mean_square(const Tensor& x, double divisor);

/// The square root of that. Its derivative at 0 is 0.
Tensor root_mean_square(const Tensor& x, double divisor);

/// The same of the elements of one tensor or more, which may also be of half or complex types.
Tensor root_of_squares(std::span<const Tensor> arrays, double divisor);

}  // namespace tendril::detail
