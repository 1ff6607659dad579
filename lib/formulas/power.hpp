#pragma once

#include <string_view>

#include "formulas/exponential.hpp"
#include "formulas/formula.hpp"

namespace tendril::detail::formula {

/// C's pow for float32. The logarithm's error is multiplied by the exponent, so it is taken in
/// float64, which also makes exact powers come out exact.
template <Single V>
V single_power(V a, V b) {
  const V magnitude =
      in_double([](auto base, auto exponent) { return Exp{}(exponent * Log{}(base)); }, abs(a), b);
  const auto whole = floor(b) == b;
  const auto odd = whole && floor(b * 0.5F) != b * 0.5F;
  const auto undefined = a < 0 && a > -Limits<V>::infinity() && !whole;
  const auto one = b == 0 || a == 1 || (a == -1 && whole);
  const V result = select(one, V(1), select(undefined, V(Limits<V>::quiet_NaN()), magnitude));
  return select(odd, copysign(result, a), result);
}

/// By repeated squaring. A negative power truncates to 0 unless the base is 1 or -1.
template <class V>
V integer_power(V a, V b) {
  V result = select(b < 0 && a != 1 && a != -V(1), V(0), V(1));
  for (auto rest = select(b < 0, b & 1, b).bits(); any(rest != 0); rest = rest >> 1) {
    result = select((rest & 1) == 0, result, result * a);
    a = a * a;
  }
  return result;
}

struct Pow : Formula<2, Domain::numeric> {
  static constexpr std::string_view kName = "pow";
  static constexpr int kCost = 16;
  template <class V>
  V operator()(V a, V b) const {
    if constexpr (Floating<V>) {
      // Squares are by far the most common powers.
      const auto square = b == 2;
      if (all(square)) {
        return a * a;
      }
      if constexpr (Single<V>) {
        return select(square, a * a, single_power(a, b));
      } else {
        return select(square, a * a, library_pow(a, b));
      }
    } else {
      return integer_power(a, b);
    }
  }
};

}  // namespace tendril::detail::formula
