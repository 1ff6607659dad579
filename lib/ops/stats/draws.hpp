#pragma once

#include <tendril/tensor.hpp>

// Draws of `shape` in float64, by parameters that broadcast to it. An invalid parameter gives NaN.

namespace tendril::detail {

/// Uniform, and strictly between 0 and 1.
Tensor open_unit(const Tensor& key, const Shape& shape);

/// The logarithm of a gamma variable, which itself would underflow for a small `a`. Its derivative
/// is that of the quantile.
Tensor log_gamma_draws(const Tensor& key, const Shape& shape, const Tensor& a);

Tensor poisson_draws(const Tensor& key, const Shape& shape, const Tensor& rate);
Tensor binomial_draws(const Tensor& key, const Shape& shape, const Tensor& count, const Tensor& p);

}  // namespace tendril::detail
