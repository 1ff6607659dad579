#pragma once

#include <tendril/tensor.hpp>

// Logarithms of float64 products whose own logarithms would cancel if the parameters are large.

namespace tendril::detail {

/// Of x^a e^-x / Gamma(a), for an x above 0.
Tensor log_gamma_weight(const Tensor& a, const Tensor& x);

/// Of x^a (1 - x)^b / B(a, b), for an x between 0 and 1.
Tensor log_beta_weight(const Tensor& a, const Tensor& b, const Tensor& x);

/// Below this, the plain sum of the logarithms is good enough.
inline constexpr double kLargeParameter = 1000;

/// Beyond this sum, the rounding of x alone would leave few digits of `betainc`.
inline constexpr double kLargestBetaParameters = 1e9;

}  // namespace tendril::detail
