#pragma once

#include <string_view>

#include "formulas/formula.hpp"
#include "formulas/polynomial.hpp"

namespace tendril::detail::formula {

struct Add : Formula<2, Domain::any> {
  static constexpr std::string_view kName = "add";
  static constexpr bool kCommutes = true;
  static constexpr bool kIgnoresSign = true;
  template <class V>
  TENDRIL_FORMULA static V on_bools(V a, V b) {
    return a | b;
  }
  template <class V>
  TENDRIL_FORMULA V operator()(V a, V b) const {
    return a + b;
  }
};

struct Subtract : Formula<2, Domain::numeric> {
  static constexpr std::string_view kName = "subtract";
  static constexpr bool kIgnoresSign = true;
  template <class V>
  TENDRIL_FORMULA V operator()(V a, V b) const {
    return a - b;
  }
};

struct Multiply : Formula<2, Domain::any> {
  static constexpr std::string_view kName = "multiply";
  static constexpr bool kCommutes = true;
  static constexpr bool kIgnoresSign = true;
  template <class V>
  TENDRIL_FORMULA static V on_bools(V a, V b) {
    return a & b;
  }
  template <class V>
  TENDRIL_FORMULA V operator()(V a, V b) const {
    return a * b;
  }
};

struct Divide : Formula<2, Domain::floating> {
  static constexpr std::string_view kName = "divide";
  static constexpr int kCost = 2;
  template <class V>
  TENDRIL_FORMULA V operator()(V a, V b) const {
    return a / b;
  }
};

struct Negative : Formula<1, Domain::numeric> {
  static constexpr std::string_view kName = "negative";
  static constexpr bool kIgnoresSign = true;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    return -x;
  }
};

struct Square : Formula<1, Domain::numeric> {
  static constexpr std::string_view kName = "square";
  static constexpr bool kIgnoresSign = true;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    return x * x;
  }
};

struct Sqrt : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "sqrt";
  static constexpr int kCost = 2;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    return sqrt(x);
  }
};

struct Hypot : Formula<2, Domain::floating> {
  static constexpr std::string_view kName = "hypot";
  static constexpr int kCost = 4;
  static constexpr bool kCommutes = true;
  template <class V>
  TENDRIL_FORMULA V operator()(V a, V b) const {
    constexpr auto kLimit = by_precision<V>(0x1p40F, 0x1p300);
    constexpr auto kFactor = by_precision<V>(0x1p96F, 0x1p700);
    a = abs(a);
    b = abs(b);
    // This order of operands leaves a NaN in one of the two.
    const V high = larger(a, b);
    const V low = smaller(b, a);
    // A power of two keeps the larger square in range.
    const auto huge = high > kLimit;
    const auto tiny = high < 1 / kLimit;
    const V in = select(huge, V(1 / kFactor), select(tiny, V(kFactor), V(1)));
    const V out = select(huge, V(kFactor), select(tiny, V(1 / kFactor), V(1)));
    const V root = sqrt(fma(high * in, high * in, (low * in) * (low * in)));
    const V infinity = Limits<V>::infinity();
    return select(a == infinity || b == infinity, infinity, root * out);
  }
};

/// a / hypot(a, b), the slope of that length by `a`. It is 0 at the origin.
struct HypotSlope : Formula<2, Domain::floating> {
  static constexpr std::string_view kName = "hypot_slope";
  static constexpr int kCost = 5;
  template <class V>
  TENDRIL_FORMULA V operator()(V a, V b) const {
    // The length itself may overflow, or be too small to have all its digits.
    const V factor = select(larger(abs(a), abs(b)) > 4, V(0.5F), V(1 / Limits<V>::epsilon()));
    const V length = Hypot{}(a * factor, b * factor);
    return a * factor / select(length == 0, V(1), length);
  }
};

/// 1 - x^2, which keeps its precision near 1 and -1.
struct OneMinusSquare : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "one_minus_square";
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    return (1 - x) * (1 + x);
  }
};

struct Abs : Formula<1, Domain::numeric> {
  static constexpr std::string_view kName = "abs";
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    if constexpr (Floating<V>) {
      return abs(x);
    } else {
      return larger(x, Signed<V> ? -x : x);
    }
  }
};

/// NaN for NaN, and +0 for both zeros.
struct Sign : Formula<1, Domain::numeric> {
  static constexpr std::string_view kName = "sign";
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    return select(x > 0, V(1), select(x < 0, -V(1), select(x == 0, V(0), x)));
  }
};

/// NaN if either is. +0 counts as more than -0.
struct Maximum : Formula<2, Domain::any> {
  static constexpr std::string_view kName = "maximum";
  static constexpr bool kCommutes = true;
  template <class V>
  TENDRIL_FORMULA V operator()(V a, V b) const {
    if constexpr (Floating<V>) {
      return select(is_nan(a), a, select(a == b, a & b, larger(a, b)));
    } else {
      return larger(a, b);
    }
  }
};

struct Minimum : Formula<2, Domain::any> {
  static constexpr std::string_view kName = "minimum";
  static constexpr bool kCommutes = true;
  template <class V>
  TENDRIL_FORMULA V operator()(V a, V b) const {
    if constexpr (Floating<V>) {
      return select(is_nan(a), a, select(a == b, a | b, smaller(a, b)));
    } else {
      return smaller(a, b);
    }
  }
};

}  // namespace tendril::detail::formula
