#pragma once

#include <array>
#include <cstddef>
#include <numbers>
#include <string_view>

#include "formulas/exponential.hpp"
#include "formulas/formula.hpp"
#include "formulas/polynomial.hpp"

namespace tendril::detail::formula {

/// lgamma(1 + t) / t, for |t| <= 1 / 2. See Note [Fitted polynomials].
template <Floating V>
TENDRIL_FORMULA V lgamma_series_at_one(V t) {
  if constexpr (Single<V>) {
    return polynomial(t, -std::numbers::egamma_v<float>, 0.822467F, -0.4006835F, 0.27057934F,
                      -0.20749728F, 0.1696608F, -0.1418997F, 0.12333193F, -0.1305053F, 0.120124F,
                      -0.007582721F, -0.0039909985F, -0.23629601F, 0.23494117F);
  } else {
    return polynomial(
        t, -std::numbers::egamma, 0.8224670334241131, -0.40068563438652927, 0.2705808084278433,
        -0.20738555102896583, 0.16955717698843178, -0.14404989674901822, 0.12550967018861606,
        -0.11133426672535218, 0.10009942927672572, -0.09095399073635073, 0.08335459986558327,
        -0.07693312173727351, 0.07141928263002843, -0.06665843726410099, 0.06267112957661597,
        -0.05895129160989527, 0.05406320422685341, -0.051490580511431246, 0.05924687111259964,
        -0.0549238297367422, 0.005501708040351121, -0.010748601876908553, 0.157899554830845,
        -0.13875968841794611, -0.17222631870100166, 0.14845773250461786, 0.23161890545722966,
        -0.21321619510871487);
  }
}

/// lgamma(2 + t) / t, for t from -1 / 2 to 1.
template <Floating V>
TENDRIL_FORMULA V lgamma_series_at_two(V t) {
  if constexpr (Single<V>) {
    return polynomial(t, 0.42278433F, 0.32246703F, -0.06735205F, 0.020581096F, -0.0073867035F,
                      0.002886769F, -0.0011934397F, 0.0005320018F, -0.00022818138F, 5.6340145e-05F);
  } else {
    return polynomial(t, 0.42278433509846713, 0.3224670334241131, -0.0673523010531976,
                      0.02058080842780244, -0.007385551028692849, 0.0028905103299819855,
                      -0.0011927539109874619, 0.0005096695394039668, -0.00022315477736411957,
                      9.945736550960295e-05, -4.492596950080969e-05, 2.0507974013717573e-05,
                      -9.441504096172963e-06, 4.373419748021434e-06, -2.0312708897757828e-06,
                      9.518234004427016e-07, -4.6285654234573366e-07, 2.3039324915509578e-07,
                      -1.0075468888719315e-07, 3.0164057975909433e-08, -4.273842205010947e-09);
  }
}

/// x times what Stirling's formula leaves of lgamma x, where z = 1 / x^2 <= 1 / 64.
template <Floating V>
TENDRIL_FORMULA V stirling_series(V z) {
  if constexpr (Single<V>) {
    return polynomial(z, 0.083333276F, -0.0027626653F);
  } else {
    return polynomial(z, 0.08333333333333309, -0.002777777777349336, 0.0007936505735051146,
                      -0.0005951892774798045, 0.0008364338008728182, -0.0016328737007392574);
  }
}

/// Below 8, lgamma(x + 1) = lgamma x + log x leads to a series about one of the two zeros.
struct Lgamma : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "lgamma";
  static constexpr int kCost = 16;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    V reduced = x;
    V product = 1;
    for (int step = 0; step < 5; ++step) {
      const auto above = reduced >= 3;
      reduced = select(above, reduced - 1, reduced);
      product = select(above, product * reduced, product);
    }
    const auto small = x < 0.5F;
    const auto large = x >= 8;
    const V logarithm = Log{}(select(small || large, x, product));

    const auto near_one = x < 1.5F;
    const V t = select(small, x, reduced - select(near_one, V(1), V(2)));
    const V series = select(near_one, lgamma_series_at_one(t), lgamma_series_at_two(t));
    const V moderate = fma(t, series, select(small, -logarithm, logarithm));

    // (log(2 pi) - 1) / 2
    constexpr auto kConstant = by_precision<V>(0.41893853F, 0.41893853320467274);
    const V inverse = 1 / x;
    const V stirling =
        fma(x - 0.5F, logarithm - 1, fma(inverse, stirling_series(inverse * inverse), kConstant));
    const V result = select(large, stirling, moderate);
    // The reflection formula would subtract large logarithms, and needs more precision than V has.
    const auto negative = x < 0;
    return select_rarely(negative, [&] { return library_lgamma(x); }, result);
  }
};

/// x^n, for a whole `n` that is not negative.
template <Floating V>
TENDRIL_FORMULA V whole_power(V x, V n) {
  V power = 1;
  for (V done = 0; any(done < n); done += 1) {
    power = select(done < n, power * x, power);
  }
  return power;
}

/// The sum of (x + k)^-(n + 1) over k >= 0, for x >= 0: Hurwitz's zeta function, or -digamma x
/// where n is 0. The first terms are added and the rest come from the Euler-Maclaurin formula.
template <Floating V>
TENDRIL_FORMULA V inverse_power_sum(V x, V n) {
  using T = typename V::Element;
  // B(2j) / (2j)!, where B are the Bernoulli numbers.
  constexpr std::array kWeights{1.0 / 12,
                                -1.0 / 720,
                                1.0 / 30240,
                                -1.0 / 1209600,
                                1.0 / 47900160,
                                -5.28419013868749318e-10,
                                1.33825365306846788e-11,
                                -3.38968029632258287e-13};
  constexpr int kAdded = Single<V> ? 6 : 12;
  constexpr std::size_t kCorrections = Single<V> ? 5 : kWeights.size();

  const V start = x + kAdded;
  const V inverse = 1 / start;
  V rest = fma(inverse, 0.5F, select(n == 0, -Log{}(start), 1 / n));
  V order = n + 1;
  V derivative = order * inverse * inverse;
#pragma GCC unroll 1
  for (std::size_t j = 0; j < kCorrections; ++j) {
    rest = fma(derivative, static_cast<T>(kWeights[j]), rest);
    derivative *= (order + 1) * inverse * ((order + 2) * inverse);
    order += 2;
  }
  V sum = rest * whole_power(inverse, n);
#pragma GCC unroll 1
  for (int k = kAdded - 1; k >= 0; --k) {
    sum += whole_power(1 / (k == 0 ? x : x + static_cast<T>(k)), n + 1);
  }
  return sum;
}

/// Derivative n + 1 of lgamma, which is (-1)^(n + 1) n! times `inverse_power_sum`.
struct Polygamma : Formula<2, Domain::floating> {
  static constexpr std::string_view kName = "polygamma";
  static constexpr int kCost = 32;
  template <class V>
  TENDRIL_FORMULA V operator()(V x, V n) const {
    // n! overflows before this, and the loops must end whatever they are given.
    n = smaller(n, 200);
    const auto odd = floor(n * 0.5F) != n * 0.5F;
    const V parity = select(odd, V(1), V(-1));
    const auto negative = x < 0;
    V sum = inverse_power_sum(select(negative, 1 - x, x), n);
    if (any(negative)) {
      // The sum over every k, negative ones too, has period 1. Its poles have a sign if n is odd.
      const V offset = x - round(x);
      const V a = abs(offset);
      const V periodic = fma(parity, inverse_power_sum(1 - a, n), inverse_power_sum(a, n));
      const V sign = select(odd, V(1), offset / a);
      sum = select(negative, sign * periodic - parity * sum, sum);
    }
    V factorial = 1;
    for (V k = 2; any(k <= n); k += 1) {
      factorial = select(k <= n, factorial * k, factorial);
    }
    return parity * factorial * sum;
  }
};

}  // namespace tendril::detail::formula
