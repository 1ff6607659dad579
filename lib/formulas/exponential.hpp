#pragma once

#include <numbers>
#include <string_view>

#include "formulas/formula.hpp"
#include "formulas/polynomial.hpp"

namespace tendril::detail::formula {

// ln 2 in two parts. The first is short enough that its product with any exponent is exact.
template <Floating V>
// NOLINTNEXTLINE(modernize-use-std-numbers)
inline constexpr auto kLn2High = by_precision<V>(0x1.62e4p-1F, 0x1.62e42fefa38p-1);
template <Floating V>
inline constexpr auto kLn2Low = by_precision<V>(0x1.7f7d1cp-20F, 0x1.ef35793c7673p-45);

template <Floating V>
inline constexpr auto kLog2E = std::numbers::log2e_v<typename V::Element>;

/// Far enough out that e^x is 0 or infinity, and near enough for `scale`.
template <Floating V>
inline constexpr auto kExponentBound = by_precision<V>(150, 1100);

template <Floating V>
TENDRIL_FORMULA V clamp_exponent(V x) {
  // This order of operands keeps NaN.
  return smaller(V(kExponentBound<V>), larger(V(-kExponentBound<V>), x));
}

/// The integer nearest x / ln 2.
template <Floating V>
TENDRIL_FORMULA V nearest_power(V x) {
  return fma(x, kLog2E<V>, kRounder<V>) - kRounder<V>;
}

/// x - n ln 2.
template <Floating V>
TENDRIL_FORMULA V minus_ln2_times(V x, V n) {
  return fma(n, -kLn2Low<V>, fma(n, -kLn2High<V>, x));
}

/// (e^r - 1 - r) / r^2 for |r| <= ln 2 / 2. See Note [Fitted polynomials].
template <Floating V>
TENDRIL_FORMULA V exp_series(V r) {
  if constexpr (Single<V>) {
    return polynomial(r, 0.49999997F, 0.16666543F, 0.04166752F, 0.008366535F, 0.0013862979F);
  } else {
    return polynomial(r, 0.5, 0.16666666666666677, 0.04166666666666661, 0.008333333333321445,
                      0.0013888888888925312, 0.00019841269886538017, 2.4801587231825228e-05,
                      2.755724384134504e-06, 2.7557359618408344e-07, 2.5109152778125e-08,
                      2.0886981283601307e-09);
  }
}

/// fraction 2^n, where the fraction is near 1.
template <Floating V>
struct Scaled {
  V fraction;
  V n;
};

/// e^x = 2^n e^r, where |r| <= ln 2 / 2. For an `x` from `clamp_exponent`.
template <Floating V>
TENDRIL_FORMULA Scaled<V> unscaled_exp(V x) {
  const V n = nearest_power(x);
  const V r = minus_ln2_times(x, n);
  return {.fraction = fma(fma(exp_series(r), r, 1), r, 1), .n = n};
}

struct Exp : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "exp";
  static constexpr int kCost = 3;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    const auto [fraction, n] = unscaled_exp(clamp_exponent(x));
    return scale(fraction, n);
  }
};

/// e^x / (1 + e^x)^2, the slope of the sigmoid.
template <Floating V>
TENDRIL_FORMULA V logistic_density(V x) {
  const auto [fraction, n] = unscaled_exp(larger(V(-kExponentBound<V>), -abs(x)));
  const V e = scale(fraction, n);
  return e / fma(e, e + 2, 1);
}

/// (e^x - 1) / 2^Halvings, for x small enough that 2^(n - Halvings) is a normal number.
template <int Halvings, Floating V>
TENDRIL_FORMULA V scaled_expm1(V x) {
  constexpr auto kBiasedRounder = kRounder<V> + (kExponentBias<V> - Halvings);
  const V biased = fma(x, kLog2E<V>, kBiasedRounder);
  const V power = V::from_bits(biased.bits() << kFractionBits<V>);
  const V r = minus_ln2_times(x, biased - kBiasedRounder);
  return fma(power, fma(exp_series(r), r * r, r), power - 1.0F / (1 << Halvings));
}

struct Expm1 : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "expm1";
  static constexpr int kCost = 3;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    // Halved, because 2^n overflows a little before e^x does.
    const V half = scaled_expm1<1>(smaller(V(by_precision<V>(89, 710)), larger(V(-40), x)));
    return select(abs(x) < Limits<V>::epsilon() / 2, x, half + half);
  }
};

/// (2 atanh(s) / s - 2) / z, where z = s^2 <= (3 - sqrt 8)^2.
template <Floating V>
TENDRIL_FORMULA V log_series(V z) {
  if constexpr (Single<V>) {
    return polynomial(z, 0.66666776F, 0.39977583F, 0.29870772F);
  } else {
    return polynomial(z, 0.6666666666666734, 0.39999999999415353, 0.28571428742361227,
                      0.22222198574174504, 0.18183564146211761, 0.15314060479449826,
                      0.14795791737301991);
  }
}

/// x = 2^n (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
template <Floating V>
struct Factored {
  V n;
  V f;
};

/// For a positive and finite `x`.
template <Floating V>
TENDRIL_FORMULA Factored<V> factor(V x) {
  using T = typename V::Element;
  constexpr T kNoFraction = 1 / Limits<V>::epsilon();
  constexpr T kOffset = kNoFraction + kExponentBias<V>;
  const auto subnormal = x < Limits<V>::min();
  const auto bits = select(subnormal, x * kNoFraction, x).bits();
  const auto one = V(1).bits();
  const auto biased = (bits + (one - V(std::numbers::sqrt2_v<T> / 2).bits())) >> kFractionBits<V>;
  return {.n = V::from_bits(biased | V(kNoFraction).bits()) -
               select(subnormal, V(kOffset + kFractionBits<V>), V(kOffset)),
          .f = V::from_bits(bits + one - (biased << kFractionBits<V>)) - 1};
}

/// `result` where `x` is positive and finite, and C's log x elsewhere.
template <Floating V>
TENDRIL_FORMULA V with_log_edges(V x, V result) {
  const V edge =
      select(x == 0, V(-Limits<V>::infinity()), select(x < 0, V(Limits<V>::quiet_NaN()), x));
  return select(x > 0 && x < Limits<V>::infinity(), result, edge);
}

/// log(1 + f) + small, for an `f` from `factor`.
template <Floating V>
TENDRIL_FORMULA V log_of_fraction(V f, V small) {
  // log(1 + f) = 2 atanh s, and 2 s = f - s f leaves the largest term free of rounding.
  const V s = f / (2 + f);
  const V z = s * s;
  return f + fma(s, fma(z, log_series(z), -f), small);
}

/// log x + correction, for a correction of about an ulp of 1.
template <Floating V>
TENDRIL_FORMULA V corrected_log(V x, V correction) {
  const auto [n, f] = factor(x);
  return with_log_edges(x, fma(n, kLn2High<V>, log_of_fraction(f, fma(n, kLn2Low<V>, correction))));
}

struct Log : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "log";
  static constexpr int kCost = 5;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    return corrected_log(x, V(0));
  }
};

struct Log1p : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "log1p";
  static constexpr int kCost = 6;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    const V sum = 1 + x;
    const V lost = x - (sum - 1);
    return select(sum == 1, x, corrected_log(sum, lost / sum));
  }
};

struct Log2 : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "log2";
  static constexpr int kCost = 5;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    const auto [n, f] = factor(x);
    return with_log_edges(x, fma(log_of_fraction(f, V(0)), kLog2E<V>, n));
  }
};

struct Log10 : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "log10";
  static constexpr int kCost = 5;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    // log10 2 in two parts, like ln 2, which makes the powers of ten come out exact.
    constexpr auto kHigh = by_precision<V>(0x1.344p-2F, 0x1.34413509f7p-2);
    constexpr auto kLow = by_precision<V>(0x1.3509f8p-18F, 0x1.3fde623e2566bp-43);
    constexpr auto kLog10E = std::numbers::log10e_v<typename V::Element>;
    const auto [n, f] = factor(x);
    return with_log_edges(x, fma(n, kHigh, fma(log_of_fraction(f, V(0)), kLog10E, n * kLow)));
  }
};

/// high + log(1 + e^(low - high)).
struct LogAddExp : Formula<2, Domain::floating> {
  static constexpr std::string_view kName = "logaddexp";
  static constexpr int kCost = 10;
  static constexpr bool kCommutes = true;
  template <class V>
  TENDRIL_FORMULA V operator()(V a, V b) const {
    // This order of operands leaves a NaN in one of the two.
    const V high = larger(a, b);
    const V low = smaller(b, a);
    const V gap = select(a == b, V(0), low - high);
    // What the subtraction rounded away would be a relative error of the exponential.
    const V taken = gap - low;
    const V lost = (low - (gap - taken)) - (high + taken);
    const V e = Exp{}(gap);
    return high + Log1p{}(select(is_nan(lost), e, fma(e, lost, e)));
  }
};

}  // namespace tendril::detail::formula
