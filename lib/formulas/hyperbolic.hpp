#pragma once

#include <numbers>
#include <string_view>

#include "formulas/exponential.hpp"
#include "formulas/formula.hpp"
#include "formulas/polynomial.hpp"

namespace tendril::detail::formula {

/// (e^|x| - 1) / 4, which is still finite where sinh and cosh overflow.
template <Floating V>
TENDRIL_FORMULA V quarter_expm1(V x) {
  return scaled_expm1<2>(smaller(V(by_precision<V>(89.5F, 710.6)), abs(x)));
}

/// sinh |x| = (e + e / (e + 1)) / 2, where e = expm1 |x|.
struct Sinh : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "sinh";
  static constexpr int kCost = 4;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    const V quarter = quarter_expm1(x);
    const V result = fma(quarter / (quarter + 0.25F), 0.5F, quarter + quarter);
    return select(abs(x) < Limits<V>::epsilon(), x, copysign(result, x));
  }
};

struct Cosh : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "cosh";
  static constexpr int kCost = 4;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    const V quarter = quarter_expm1(x) + 0.25F;
    return fma(quarter, 2, 0.125F / quarter);
  }
};

/// tanh |x| = e / (e + 2), where e = expm1(2 |x|). Nothing cancels, so one form serves every x.
struct Tanh : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "tanh";
  static constexpr int kCost = 4;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    const V magnitude = smaller(V(20), abs(x));
    const V e = scaled_expm1<0>(magnitude + magnitude);
    return copysign(e / (e + 2), x);
  }
};

/// The slope of tanh, from `x` and `y = tanh(x)`. The short way from `y` fails in the tails, where
/// `y` rounds to 1 long before the slope is 0.
struct TanhSlope : Formula<2, Domain::floating> {
  static constexpr std::string_view kName = "tanh_slope";
  static constexpr int kCost = 2;
  template <class V>
  TENDRIL_FORMULA V operator()(V x, V y) const {
    const V slope = (1 - y) * (1 + y);
    const auto in_tail = abs(y) > 63.0F / 64;
    return select_rarely(in_tail, [&] { return 4 * logistic_density(x + x); }, slope);
  }
};

/// log(1 + rest), where 1 + rest is a + sqrt(a^2 +- 1). Where that could overflow, log 2a is as
/// good.
template <Floating V>
TENDRIL_FORMULA V log_of_root_sum(V a, V rest) {
  const auto huge = a > 1 / Limits<V>::epsilon();
  const V ln2 = std::numbers::ln2_v<typename V::Element>;
  return Log1p{}(select(huge, a, rest)) + select(huge, ln2, V(0));
}

struct Asinh : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "asinh";
  static constexpr int kCost = 9;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    const V a = abs(x);
    return copysign(log_of_root_sum(a, a + a * a / (1 + sqrt(fma(a, a, 1)))), x);
  }
};

struct Acosh : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "acosh";
  static constexpr int kCost = 8;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    const V t = x - 1;
    return select(x < 1, V(Limits<V>::quiet_NaN()), log_of_root_sum(x, t + sqrt(fma(t, t, t + t))));
  }
};

struct Atanh : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "atanh";
  static constexpr int kCost = 8;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    const V a = abs(x);
    return copysign(0.5F * Log1p{}((a + a) / (1 - a)), x);
  }
};

}  // namespace tendril::detail::formula
