#pragma once

// Note [Fitted polynomials]
// Each polynomial in this folder minimises the error of the function that it serves, on the
// interval given beside it. The fits are weighted least squares at Chebyshev nodes, against
// 60-digit values, and the short ones are reweighted towards minimax (Lawson's method). The leading
// coefficients were rounded one at a time, and the rest fitted again to absorb each rounding.

#include "formulas/formula.hpp"

namespace tendril::detail::formula {

/// c0 + c1 x + c2 x^2 + ..., by Horner's rule.
template <Floating V, class... Higher>
TENDRIL_FORMULA V polynomial(V x, typename V::Element constant, Higher... higher) {
  if constexpr (sizeof...(Higher) == 0) {
    return constant;
  } else {
    return fma(polynomial(x, higher...), x, constant);
  }
}

/// c0 + c2 z + c4 z^2 + ...
template <Floating V, class... Higher>
TENDRIL_FORMULA V even_terms(V z, typename V::Element constant,
                             [[maybe_unused]] typename V::Element odd = 0, Higher... higher) {
  if constexpr (sizeof...(Higher) == 0) {
    return constant;
  } else {
    return fma(even_terms(z, higher...), z, constant);
  }
}

/// `polynomial` in two chains that do not wait for each other. It rounds a little more.
template <Floating V, class... Higher>
TENDRIL_FORMULA V long_polynomial(V x, typename V::Element constant, typename V::Element linear,
                                  Higher... higher) {
  const V z = x * x;
  return fma(fma(even_terms(z, higher...), x, even_terms(z, linear, higher...)), x, constant);
}

template <Floating V>
inline constexpr int kFractionBits = Limits<V>::digits - 1;

template <Floating V>
inline constexpr int kExponentBias = Limits<V>::max_exponent - 1;

/// Adding this rounds a number to an integer, which then stands in the low bits of the sum.
template <Floating V>
inline constexpr typename V::Element kRounder = 3 / (2 * Limits<V>::epsilon());

/// The constant for the precision of `V`.
template <Floating V>
constexpr typename V::Element by_precision(float single, double twice) {
  if constexpr (Single<V>) {
    return single;
  } else {
    return twice;
  }
}

}  // namespace tendril::detail::formula
