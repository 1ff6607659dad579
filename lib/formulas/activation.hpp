#pragma once

#include <numbers>
#include <string_view>

#include "formulas/error_function.hpp"
#include "formulas/exponential.hpp"
#include "formulas/formula.hpp"
#include "formulas/polynomial.hpp"

namespace tendril::detail::formula {

/// Keeps NaN.
struct Relu : Formula<1, Domain::numeric> {
  static constexpr std::string_view kName = "relu";
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    return select(x <= 0, V(0), x);
  }
};

/// The gradient of `relu`, given that of its result `y`.
struct ReluGradient : Formula<2, Domain::floating> {
  static constexpr std::string_view kName = "relu_gradient";
  template <class V>
  TENDRIL_FORMULA V operator()(V gradient, V y) const {
    return select(y > 0, gradient, V(0));
  }
};

struct Sigmoid : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "sigmoid";
  static constexpr int kCost = 4;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    // Never overflows, so the results for very negative x go smoothly through the subnormals.
    const V e = Exp{}(-abs(x));
    return select(x < 0, e, V(1)) / (1 + e);
  }
};

/// The slope of sigmoid, from `x` and `y = sigmoid(x)`. Only the upper tail needs `x`.
struct SigmoidSlope : Formula<2, Domain::floating> {
  static constexpr std::string_view kName = "sigmoid_slope";
  static constexpr int kCost = 2;
  template <class V>
  TENDRIL_FORMULA V operator()(V x, V y) const {
    const V slope = y * (1 - y);
    const auto in_tail = y > 63.0F / 64;
    return select_rarely(in_tail, [&] { return logistic_density(x); }, slope);
  }
};

struct Silu : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "silu";
  static constexpr int kCost = 5;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    const V exponent = larger(V(-kExponentBound<V>), -abs(x));
    const auto [fraction, n] = unscaled_exp(exponent);
    const auto negative = x < 0;
    // x e^x is scaled last, because it stays a normal number for longer than e^x does.
    const V quotient = select(negative, exponent * fraction, x) / (1 + scale(fraction, n));
    return select(negative, scale(quotient, n), quotient);
  }
};

struct Softplus : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "softplus";
  static constexpr int kCost = 9;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    return larger(x, 0) + Log1p{}(Exp{}(-abs(x)));
  }
};

/// From here on `normal_tail` and the normal density are 0.
template <Floating V>
inline constexpr auto kNormalBound = by_precision<V>(15, 39);

/// e^(a^2 / 2) times the probability that a standard normal variable exceeds `a`, for
/// 0 <= a <= kNormalBound.
template <Floating V>
TENDRIL_FORMULA V scaled_normal_tail(V a) {
  if constexpr (Single<V>) {
    // See Note [Fitted polynomials].
    const V inverse = 1 / (a + 4);
    return inverse * polynomial((a - 4) * inverse, 0.7552852F, -0.607896745F, 0.387133032F,
                                -0.186519384F, 0.0604463071F, -0.00753973518F, -0.00367640983F,
                                0.00153560168F, 0.000391494686F);
  } else {
    return 0.5 * scaled_erfc(a * (std::numbers::sqrt2 / 2));
  }
}

/// The probability that a standard normal variable exceeds `a`, for 0 <= a <= kNormalBound. In
/// float32 the error is only absolutely small, 4e-7, which spares a division.
template <Floating V>
TENDRIL_FORMULA V normal_tail(V a) {
  if constexpr (Single<V>) {
    // The binary logarithm is nearly a parabola. See Note [Fitted polynomials].
    const V logarithm = polynomial(a, -1.0F, -1.1511248F, -0.45902553F, -0.053052336F, 0.007838768F,
                                   -0.0006932751F, 2.4195937e-05F);
    const V n = (logarithm + kRounder<V>)-kRounder<V>;
    // NOLINTNEXTLINE(modernize-use-std-numbers): fitted, and only near ln 2.
    return scale(polynomial(logarithm - n, 1.0F, 0.693147F, 0.24022247F, 0.055507097F, 0.009671277F,
                            0.0013270031F),
                 n);
  } else {
    return scaled_normal_tail(a) * Exp{}(-0.5 * a * a);
  }
}

struct Gelu : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "gelu";
  static constexpr int kCost = 4;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    const V a = smaller(V(kNormalBound<V>), abs(x));
    return fma(-a, normal_tail(a), larger(-V(0), x));
  }
};

/// The derivative of `gelu`.
struct GeluSlope : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "gelu_slope";
  static constexpr int kCost = 7;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    using T = typename V::Element;
    constexpr auto kPeak = static_cast<T>(std::numbers::inv_sqrtpi / std::numbers::sqrt2);
    const V a = smaller(V(kNormalBound<V>), abs(x));
    const V left = fma(a, -kPeak, scaled_normal_tail(a)) * Exp{}(-0.5F * a * a);
    return select(x < 0, left, 1 - left);
  }
};

/// x (1 + tanh u) / 2 = x sigmoid(2 u), where 2 u = kLinear x + kCubic x^3.
struct GeluTanh : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "gelu_tanh";
  static constexpr int kCost = 5;
  static constexpr double kLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  static constexpr double kCubic = 0.044715 * kLinear;
  /// Beyond this the sigmoid is 0 or 1.
  static constexpr int kBound = 30;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    using T = typename V::Element;
    x = larger(V(-kBound), x);
    return x * Sigmoid{}(x * fma(x * x, static_cast<T>(kCubic), static_cast<T>(kLinear)));
  }
};

}  // namespace tendril::detail::formula
