#pragma once

#include <tendril/backend/builtin_attributes.hpp>
#include <tendril/tensor.hpp>

// Means of elements and of their squares, in float32 or float64. Nothing overflows or underflows on
// the way to a result that fits.

namespace tendril::detail {

/// The last two measure from the mean.
enum class Moment { mean, mean_square, root_mean_square, var, std };

Tensor moment(Moment kind, const Tensor& x, const backend::MomentAttributes& attributes);

/// The same with the number of elements as the divisor, shaped to broadcast against `x`.
Tensor kept_moment(Moment kind, const Tensor& x, backend::AxisSet axes);

/// `values` is `(x - mean) * factor`, where a factor of 1/2 keeps the difference from overflowing.
struct Distances {
  Tensor values;
  Tensor factor;
};

/// The rounding error of a large mean does not reach them, so those of equal elements are 0.
Distances distances_from_mean(const Tensor& x, backend::AxisSet axes);

/// Given sums of squares, which may have overflowed or underflowed, the powers of two by which to
/// multiply the elements so that theirs do not.
Tensor range_factor(const Tensor& squares);

}  // namespace tendril::detail
