#pragma once

#include <string_view>

#include "formulas/formula.hpp"

namespace tendril::detail::formula {

struct Equal : Formula<2, Domain::any, Result::boolean> {
  static constexpr std::string_view kName = "equal";
  static constexpr bool kCommutes = true;
  static constexpr bool kIgnoresSign = true;
  template <class V>
  TENDRIL_FORMULA auto operator()(V a, V b) const {
    return a == b;
  }
};

struct NotEqual : Formula<2, Domain::any, Result::boolean> {
  static constexpr std::string_view kName = "not_equal";
  static constexpr bool kCommutes = true;
  static constexpr bool kIgnoresSign = true;
  template <class V>
  TENDRIL_FORMULA auto operator()(V a, V b) const {
    return a != b;
  }
};

struct Less : Formula<2, Domain::any, Result::boolean> {
  static constexpr std::string_view kName = "less";
  template <class V>
  TENDRIL_FORMULA auto operator()(V a, V b) const {
    return a < b;
  }
};

struct LessEqual : Formula<2, Domain::any, Result::boolean> {
  static constexpr std::string_view kName = "less_equal";
  template <class V>
  TENDRIL_FORMULA auto operator()(V a, V b) const {
    return a <= b;
  }
};

struct IsNan : Formula<1, Domain::any, Result::boolean> {
  static constexpr std::string_view kName = "isnan";
  static constexpr bool kIgnoresSign = true;
  template <class V>
  TENDRIL_FORMULA auto operator()(V x) const {
    return is_nan(x);
  }
};

struct IsInf : Formula<1, Domain::any, Result::boolean> {
  static constexpr std::string_view kName = "isinf";
  static constexpr bool kIgnoresSign = true;
  template <class V>
  TENDRIL_FORMULA auto operator()(V x) const {
    if constexpr (Floating<V>) {
      return abs(x) == Limits<V>::infinity();
    } else {
      return is_nan(x);
    }
  }
};

struct IsFinite : Formula<1, Domain::any, Result::boolean> {
  static constexpr std::string_view kName = "isfinite";
  static constexpr bool kIgnoresSign = true;
  template <class V>
  TENDRIL_FORMULA auto operator()(V x) const {
    if constexpr (Floating<V>) {
      return abs(x) < Limits<V>::infinity();
    } else {
      return !is_nan(x);
    }
  }
};

struct Where : Formula<3, Domain::any> {
  static constexpr std::string_view kName = "where";
  template <class Condition, class V>
  TENDRIL_FORMULA V operator()(Condition condition, V a, V b) const {
    return select(condition, a, b);
  }
};

}  // namespace tendril::detail::formula
