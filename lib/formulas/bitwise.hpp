#pragma once

#include <string_view>

#include "formulas/formula.hpp"

namespace tendril::detail::formula {

struct BitwiseAnd : Formula<2, Domain::bits> {
  static constexpr std::string_view kName = "bitwise_and";
  static constexpr bool kCommutes = true;
  static constexpr bool kIgnoresSign = true;
  template <class V>
  TENDRIL_FORMULA V operator()(V a, V b) const {
    return a & b;
  }
};

struct BitwiseOr : Formula<2, Domain::bits> {
  static constexpr std::string_view kName = "bitwise_or";
  static constexpr bool kCommutes = true;
  static constexpr bool kIgnoresSign = true;
  template <class V>
  TENDRIL_FORMULA V operator()(V a, V b) const {
    return a | b;
  }
};

struct BitwiseXor : Formula<2, Domain::bits> {
  static constexpr std::string_view kName = "bitwise_xor";
  static constexpr bool kCommutes = true;
  static constexpr bool kIgnoresSign = true;
  template <class V>
  TENDRIL_FORMULA V operator()(V a, V b) const {
    return a ^ b;
  }
};

struct BitwiseInvert : Formula<1, Domain::bits> {
  static constexpr std::string_view kName = "bitwise_invert";
  static constexpr bool kIgnoresSign = true;
  template <class V>
  TENDRIL_FORMULA static V on_bools(V x) {
    return x ^ 1;
  }
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    return ~x;
  }
};

template <class V>
inline constexpr int kLastBit = 8 * sizeof(typename V::Element) - 1;

/// A negative or oversized count gives 0.
struct BitwiseLeftShift : Formula<2, Domain::integer> {
  static constexpr std::string_view kName = "bitwise_left_shift";
  static constexpr bool kIgnoresSign = true;
  template <class V>
  TENDRIL_FORMULA V operator()(V a, V b) const {
    return select(b.bits() <= kLastBit<V>, shift_left(a, b & kLastBit<V>), V(0));
  }
};

/// A negative or oversized count gives 0, or -1 for a negative value.
struct BitwiseRightShift : Formula<2, Domain::integer> {
  static constexpr std::string_view kName = "bitwise_right_shift";
  template <class V>
  TENDRIL_FORMULA V operator()(V a, V b) const {
    const V shifted = shift_right(a, V::from_bits(smaller(b.bits(), kLastBit<V>)));
    return Signed<V> ? shifted : select(b <= kLastBit<V>, shifted, V(0));
  }
};

}  // namespace tendril::detail::formula
