#pragma once

#include <string_view>

#include "formulas/formula.hpp"

namespace tendril::detail::formula {

struct Add : Formula<2, Domain::any> {
  static constexpr std::string_view kName = "add";
  static constexpr bool kCommutes = true;
  static constexpr bool kIgnoresSign = true;
  template <class V>
  static V on_bools(V a, V b) {
    return a | b;
  }
  template <class V>
  V operator()(V a, V b) const {
    return a + b;
  }
};

struct Subtract : Formula<2, Domain::numeric> {
  static constexpr std::string_view kName = "subtract";
  static constexpr bool kIgnoresSign = true;
  template <class V>
  V operator()(V a, V b) const {
    return a - b;
  }
};

struct Multiply : Formula<2, Domain::any> {
  static constexpr std::string_view kName = "multiply";
  static constexpr bool kCommutes = true;
  static constexpr bool kIgnoresSign = true;
  template <class V>
  static V on_bools(V a, V b) {
    return a & b;
  }
  template <class V>
  V operator()(V a, V b) const {
    return a * b;
  }
};

struct Divide : Formula<2, Domain::floating> {
  static constexpr std::string_view kName = "divide";
  static constexpr int kCost = 2;
  template <class V>
  V operator()(V a, V b) const {
    return a / b;
  }
};

struct Negative : Formula<1, Domain::numeric> {
  static constexpr std::string_view kName = "negative";
  static constexpr bool kIgnoresSign = true;
  template <class V>
  V operator()(V x) const {
    return -x;
  }
};

struct Square : Formula<1, Domain::numeric> {
  static constexpr std::string_view kName = "square";
  static constexpr bool kIgnoresSign = true;
  template <class V>
  V operator()(V x) const {
    return x * x;
  }
};

struct Sqrt : Formula<1, Domain::floating> {
  static constexpr std::string_view kName = "sqrt";
  static constexpr int kCost = 2;
  template <class V>
  V operator()(V x) const {
    return sqrt(x);
  }
};

struct Abs : Formula<1, Domain::numeric> {
  static constexpr std::string_view kName = "abs";
  template <class V>
  V operator()(V x) const {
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
  V operator()(V x) const {
    return select(x > 0, V(1), select(x < 0, -V(1), select(x == 0, V(0), x)));
  }
};

/// NaN if either is. +0 counts as more than -0.
struct Maximum : Formula<2, Domain::any> {
  static constexpr std::string_view kName = "maximum";
  static constexpr bool kCommutes = true;
  template <class V>
  V operator()(V a, V b) const {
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
  V operator()(V a, V b) const {
    if constexpr (Floating<V>) {
      return select(is_nan(a), a, select(a == b, a | b, smaller(a, b)));
    } else {
      return smaller(a, b);
    }
  }
};

/// Keeps NaN.
struct Relu : Formula<1, Domain::numeric> {
  static constexpr std::string_view kName = "relu";
  template <class V>
  V operator()(V x) const {
    return select(x <= 0, V(0), x);
  }
};

/// The gradient of `relu`, given that of its result `y`.
struct ReluGradient : Formula<2, Domain::floating> {
  static constexpr std::string_view kName = "relu_gradient";
  template <class V>
  V operator()(V gradient, V y) const {
    return select(y > 0, gradient, V(0));
  }
};

/// The gradient of `tanh`, given that of its result `y`.
struct TanhGradient : Formula<2, Domain::floating> {
  static constexpr std::string_view kName = "tanh_gradient";
  template <class V>
  V operator()(V gradient, V y) const {
    // 1 - y y would cancel where y is near 1.
    return gradient * ((1 - y) * (1 + y));
  }
};

}  // namespace tendril::detail::formula
