#pragma once

// Short expressions, guarded where they would lose digits or give NaN.

#include <numbers>
#include <string_view>

#include "formulas/exponential.hpp"
#include "formulas/trigonometric.hpp"

namespace tendril::detail::formula {

struct Cbrt : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "cbrt";
  static constexpr int kCost = 8;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    const V a = abs(x);
    const V guess = Exp{}(Log{}(a)*by_precision<V>(1.F / 3, 1. / 3));
    const V root = fma(a / (guess * guess) - guess, by_precision<V>(1.F / 3, 1. / 3), guess);
    return select(a == 0 || a == Limits<V>::infinity(), x, copysign(root, x));
  }
};

struct Rsqrt : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "rsqrt";
  static constexpr int kCost = 3;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    return 1 / sqrt(x);
  }
};

struct Sinc : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "sinc";
  static constexpr int kCost = 8;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    constexpr auto kPi = std::numbers::pi_v<typename V::Element>;
    const V a = smaller(V(Limits<V>::max()), abs(x));
    // Both reductions are exact, so the sine is 0 at every integer.
    const V turn = a - 2 * round(a * 0.5F);
    const V offset = select(abs(turn) > 0.5F, copysign(V(1), turn) - turn, turn);
    return select(a < Limits<V>::epsilon(), V(1), Sin{}(offset * kPi) / (a * kPi));
  }
};

struct Logit : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "logit";
  static constexpr int kCost = 6;
  template <class V>
  TENDRIL_FORMULA V operator()(V p) const {
    const V excess = 2 * p - 1;
    const V least = select(p < 0.5F, p, 1 - p);
    const V size = Log1p{}(abs(excess) / least);
    const auto extreme = [&] { return -Log{}(least); };
    return copysign(select_rarely(least < Limits<V>::min(), extreme, size), excess);
  }
};

struct XLogY : Formula<2, Domain::floating> {
  static constexpr std::string_view kName = "xlogy";
  static constexpr int kCost = 4;
  template <class V>
  TENDRIL_FORMULA V operator()(V x, V y) const {
    return select(x == 0 && !is_nan(y), V(0), x * Log{}(y));
  }
};

struct XLog1pY : Formula<2, Domain::floating> {
  static constexpr std::string_view kName = "xlog1py";
  static constexpr int kCost = 5;
  template <class V>
  TENDRIL_FORMULA V operator()(V x, V y) const {
    return select(x == 0 && !is_nan(y), V(0), x * Log1p{}(y));
  }
};

}  // namespace tendril::detail::formula
