#pragma once

#include <cstddef>
#include <string_view>

#include "formulas/exponential.hpp"
#include "formulas/formula.hpp"

namespace tendril::detail::formula {

/// high + low, for about twice the precision. The error of log a is multiplied by b in a^b, so the
/// logarithm needs ten more bits than the result.
template <Floating V>
struct Extended {
  V high;
  V low;
};

/// Exact if |a| >= |b| or a is zero.
template <Floating V>
TENDRIL_FORMULA Extended<V> extended_sum(V a, V b) {
  const V high = a + b;
  return {high, (a - high) + b};
}

/// Needs a fused fma.
template <Floating V>
TENDRIL_FORMULA Extended<V> extended_product(Extended<V> a, V b) {
  const V high = a.high * b;
  return {high, fma(a.low, b, fma(a.high, b, -high))};
}

/// (log_series(z) - 2/3) / z. See Note [Fitted polynomials].
template <Floating V>
TENDRIL_FORMULA V log_series_tail(V z) {
  if constexpr (Single<V>) {
    return polynomial(z, 0.40000153F, 0.2854709F, 0.23419543F);
  } else {
    return polynomial(z, 0.40000000000002245, 0.2857142857010295, 0.22222222519614407,
                      0.18181784373846827, 0.1538675772238298, 0.1325679686863956,
                      0.13196597965440976);
  }
}

/// log(1 + f) = 2 s + s^3 (2/3 + ...), where s = f / (2 + f).
template <Floating V>
TENDRIL_FORMULA Extended<V> extended_log(V x) {
  const auto [n, f] = factor(x);
  const Extended<V> divisor = extended_sum(V(2), f);
  const V inverse = 1 / divisor.high;
  const V s = f * inverse;
  const V s_error = fma(-s, divisor.low, fma(-s, divisor.high, f)) * inverse;

  const V z = s * s;
  const Extended<V> cube = extended_product({z, fma(s, s, -z)}, s);
  Extended<V> series = extended_sum(V(2) / 3, z * log_series_tail(z));
  series.low +=
      by_precision<V>(-1.9868216e-08F, 3.700743415417188e-17);  // What 2/3 lost in rounding.
  const Extended<V> term = extended_product(cube, series.high);

  const Extended<V> fraction = extended_sum(s + s, term.high);
  const Extended<V> total = extended_sum(n * kLn2High<V>, fraction.high);
  // The derivative by s is 2 / (1 - z).
  const V errors = fma(s_error + s_error, 1 + fma(z, z, z), fma(cube.high, series.low, term.low));
  return {with_log_edges(x, total.high), fma(n, kLn2Low<V>, errors + fraction.low + total.low)};
}

/// Only the last addition loses more than a fraction of an ulp, so exact powers come out exact.
template <Floating V>
TENDRIL_FORMULA V extended_exp(Extended<V> x) {
  const V high = clamp_exponent(x.high);
  const V low = select(abs(x.high) < kExponentBound<V>, x.low, V(0));
  const V n = nearest_power(high);
  const Extended<V> r = extended_sum(fma(n, -kLn2High<V>, high), fma(n, -kLn2Low<V>, low));
  const Extended<V> linear = extended_sum(V(1), r.high);
  const V rest = fma(r.high * r.high, exp_series(r.high), fma(r.low, linear.high, linear.low));
  return scale(linear.high + rest, n);
}

/// C's pow.
template <Floating V>
TENDRIL_FORMULA V floating_power(V a, V b) {
  if constexpr (V::kFusesFma) {
    const V magnitude = extended_exp(extended_product(extended_log(abs(a)), b));
    const auto whole = floor(b) == b;
    const auto odd = whole && floor(b * 0.5F) != b * 0.5F;
    const auto undefined = a < 0 && a > -Limits<V>::infinity() && !whole;
    const auto one = b == 0 || a == 1 || (a == -1 && whole);
    const V result = select(one, V(1), select(undefined, V(Limits<V>::quiet_NaN()), magnitude));
    return select(odd, copysign(result, a), result);
  } else {
    return library_pow(a, b);
  }
}

/// By repeated squaring. A negative power truncates to 0 unless the base is 1 or -1.
template <class V>
TENDRIL_FORMULA V integer_power(V a, V b) {
  V result = select(b < 0 && a != 1 && a != -V(1), V(0), V(1));
  auto rest = select(b < 0, b & 1, b).bits();
  for (std::size_t bit = 0; bit < 8 * sizeof(typename V::Element) && any(rest != 0); ++bit) {
    result = select((rest & 1) == 0, result, result * a);
    a = a * a;
    rest = rest >> 1;
  }
  return result;
}

struct Pow : Formula<2, Domain::numeric> {
  static constexpr std::string_view kName = "pow";
  static constexpr int kCost = 12;
  template <class V>
  TENDRIL_FORMULA V operator()(V a, V b) const {
    if constexpr (Floating<V>) {
      // Squares are by far the most common powers.
      const auto square = b == 2;
      return all(square) ? a * a : select(square, a * a, floating_power(a, b));
    } else {
      return integer_power(a, b);
    }
  }
};

}  // namespace tendril::detail::formula
