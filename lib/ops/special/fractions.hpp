#pragma once

#include <tendril/tensor.hpp>

// The series and continued fractions of the incomplete gamma and beta functions, on float64
// tensors. They have derivatives up to the third.

namespace tendril::detail {

/// Whether `gamma_fraction` belongs to the lower function, and not to the upper one.
Tensor takes_lower_gamma(const Tensor& a, const Tensor& x);

/// That regularised function over x^a e^-x / Gamma(a), or its derivative by `a`.
Tensor gamma_fraction(const Tensor& a, const Tensor& x);
Tensor gamma_fraction_by_a(const Tensor& a, const Tensor& x);

/// betainc(a, b, x) over x^a (1 - x)^b / B(a, b). It is quick if x < (a + 1) / (a + b + 2).
Tensor beta_fraction(const Tensor& a, const Tensor& b, const Tensor& x);

}  // namespace tendril::detail
