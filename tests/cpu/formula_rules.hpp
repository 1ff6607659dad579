#pragma once

// What each formula should give, in long double and by the C library, and how closely.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <numbers>
#include <vector>

#include "formulas/all.hpp"
#include "reference_array.hpp"
#include "support/formula_bound.hpp"

namespace tendril::testing::rules {

using namespace detail::formula;

inline constexpr Exact kPi = std::numbers::pi_v<Exact>;

/// Newton's method. It goes by erfc in the tails, where erf has no precision left.
inline Exact erfinv(Exact x) {
  const Exact target = std::abs(x);
  if (!(target < 1)) {
    return target == 1 ? x * kInfinity : kNan;
  }
  Exact y = target < 0.5L ? target : std::sqrt(-std::log(1 - target * target));
  Exact step = y;
  while (std::abs(step) > y * 1e-11L) {
    const Exact slope = 2 / std::sqrt(kPi) * std::exp(-y * y);
    step = target < 0.5L ? (std::erf(y) - target) / slope
                         : std::log((1 - target) / std::erfc(y)) * std::erfc(y) / slope;
    y -= step;
  }
  return std::copysign(y, x);
}

inline Exact python_remainder(Exact a, Exact b) {
  const Exact rest = std::fmod(a, b);
  return rest == 0 ? std::copysign(0.0L, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

inline Exact python_quotient(Exact a, Exact b) {
  const Exact rest = std::fmod(a, b);
  const Exact quotient = std::rint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
  return b == 0 ? a / b : quotient == 0 ? std::copysign(0.0L, a / b) : quotient;
}

inline Exact maximum(Exact a, Exact b) {
  return std::isnan(a) || std::isnan(b) ? kNan : a > b || (a == b && std::signbit(b)) ? a : b;
}

inline Exact softplus(Exact a, Exact /*b*/) {
  return (a > 0 ? a : 0) + std::log1p(std::exp(-std::abs(a)));
}

inline Exact logaddexp(Exact a, Exact b) {
  return maximum(a, b) + softplus(a == b ? 0 : -std::abs(a - b), 0);
}

/// x times a probability, whose limit at minus infinity is -0.
inline Exact gated(Exact x, Exact gate) { return gate == 0 ? -0.0L : x * gate; }

inline Exact normal_probability(Exact x) {
  return std::erfc(-x / std::numbers::sqrt2_v<Exact>) / 2;
}

inline Exact gelu_slope(Exact a, Exact /*b*/) {
  return normal_probability(a) + gated(a, std::exp(-a * a / 2) / std::sqrt(2 * kPi));
}

inline Exact gelu_tanh(Exact a, Exact /*b*/) {
  return gated(a, 1 / (1 + std::exp(-std::sqrt(8 / kPi) * a * (1 + 0.044715L * a * a))));
}

struct Rule {
  std::size_t formula;
  /// Null for the bitwise formulas, and for those that tests/math checks.
  std::function<Exact(Exact a, Exact b)> expected;
  double ulps = 0;  ///< Zero asks for the correctly rounded result.
  /// Where given, errors count in ulps of this if it is larger than the result.
  Exact (*scale)(Exact a, Exact b) = nullptr;
};

#define TENDRIL_GIVES(...) \
  []([[maybe_unused]] Exact a, [[maybe_unused]] Exact b) { return static_cast<Exact>(__VA_ARGS__); }

/// Rounding a long double sum or product again can be just over half an ulp from the truth.
inline constexpr double kRounded = 0.501;

/// The formulas that have no op of their own, or need more care than their rows of the op table
/// take.
inline std::vector<Rule> special_rules() {
  return {
      {kIndex<Add>, TENDRIL_GIVES(a + b), kRounded},
      {kIndex<Subtract>, TENDRIL_GIVES(a - b), kRounded},
      {kIndex<Multiply>, TENDRIL_GIVES(a * b), kRounded},
      {kIndex<Divide>, TENDRIL_GIVES(a / b), kRounded},
      {kIndex<FloorDivide>, python_quotient, 4},
      {kIndex<Remainder>, python_remainder, kRounded},
      {kIndex<Pow>, TENDRIL_GIVES(std::pow(a, b)), 4},
      {kIndex<Negative>, TENDRIL_GIVES(-a)},
      {kIndex<Abs>, TENDRIL_GIVES(std::abs(a))},
      {kIndex<Sign>, TENDRIL_GIVES(std::isnan(a) ? a : (a > 0) - (a < 0))},
      {kIndex<Square>, TENDRIL_GIVES(a * a), kRounded},
      {kIndex<Maximum>, maximum},
      {kIndex<Minimum>, TENDRIL_GIVES(-maximum(-a, -b))},
      {kIndex<Equal>, TENDRIL_GIVES(a == b)},
      {kIndex<NotEqual>, TENDRIL_GIVES(a != b)},
      {kIndex<Less>, TENDRIL_GIVES(a < b)},
      {kIndex<LessEqual>, TENDRIL_GIVES(a <= b)},
      {kIndex<IsNan>, TENDRIL_GIVES(std::isnan(a))},
      {kIndex<IsInf>, TENDRIL_GIVES(std::isinf(a))},
      {kIndex<IsFinite>, TENDRIL_GIVES(std::isfinite(a))},
      {kIndex<Floor>, TENDRIL_GIVES(std::floor(a))},
      {kIndex<Ceil>, TENDRIL_GIVES(std::ceil(a))},
      {kIndex<Trunc>, TENDRIL_GIVES(std::trunc(a))},
      {kIndex<Round>, TENDRIL_GIVES(std::rint(a))},
      {kIndex<Sqrt>, TENDRIL_GIVES(std::sqrt(a)), kRounded},
      {kIndex<Sigmoid>, TENDRIL_GIVES(1 / (1 + std::exp(-a))), 4},
      {kIndex<Relu>, TENDRIL_GIVES(maximum(a, 0))},
      {kIndex<ErfInv>, TENDRIL_GIVES(erfinv(a)), 4},
      {kIndex<ReluGradient>, TENDRIL_GIVES(b > 0 ? a : 0)},
      {kIndex<TanhSlope>,
       TENDRIL_GIVES(std::abs(b) > 63.0L / 64 ? 1 / std::cosh(a) / std::cosh(a)
                                              : (1 - b) * (1 + b)),
       6},
      {kIndex<SigmoidSlope>,
       TENDRIL_GIVES(b > 63.0L / 64 ? 0.25L / std::cosh(a / 2) / std::cosh(a / 2) : b * (1 - b)),
       6},
      {kIndex<HypotSlope>, TENDRIL_GIVES(a == 0 && b == 0 ? a : a / std::hypot(a, b)), 4},
      {kIndex<OneMinusSquare>, TENDRIL_GIVES((1 - a) * (1 + a)), 4},
      {kIndex<LogAddExp>, logaddexp, 4, maximum},
      {kIndex<CopySign>, TENDRIL_GIVES(std::copysign(a, b))},
      {kIndex<SignBit>, TENDRIL_GIVES(std::signbit(a))},
      {kIndex<Silu>, TENDRIL_GIVES(gated(a, 1 / (1 + std::exp(-a)))), 4},
      {kIndex<Softplus>, softplus, 4},
      {kIndex<Gelu>, TENDRIL_GIVES(gated(a, normal_probability(a))), 4, TENDRIL_GIVES(1)},
      {kIndex<GeluSlope>, gelu_slope, 4, TENDRIL_GIVES(1)},
      {kIndex<GeluTanh>, gelu_tanh, 4, TENDRIL_GIVES(1)},
      {kIndex<Polygamma>, nullptr},
      {kIndex<NextAfter>, nullptr},
      {kIndex<NextAfterFloat16>, nullptr},
      {kIndex<NextAfterBfloat16>, nullptr},
      {kIndex<BitwiseAnd>, nullptr},
      {kIndex<BitwiseOr>, nullptr},
      {kIndex<BitwiseXor>, nullptr},
      {kIndex<BitwiseInvert>, nullptr},
      {kIndex<BitwiseLeftShift>, nullptr},
      {kIndex<BitwiseRightShift>, nullptr},
  };
}

/// One for each formula but Where.
inline std::vector<Rule> all_rules() {
  std::vector<Rule> rules = special_rules();
  for (std::size_t formula = 0; formula < kCount; ++formula) {
    if (formula == kIndex<Where> || std::ranges::count(rules, formula, &Rule::formula) > 0) {
      continue;
    }
    auto [function, ulps] = bound_in_op_table(kDescriptions[formula].name);
    rules.push_back({formula, std::move(function), ulps});
  }
  return rules;
}

}  // namespace tendril::testing::rules
