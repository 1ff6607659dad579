#pragma once

#include <string_view>

#include "formulas/formula.hpp"

namespace tendril::detail::formula {

struct Floor : Formula<1, Domain::numeric> {
  static constexpr std::string_view kName = "floor";
  static constexpr bool kIgnoresSign = true;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    if constexpr (Floating<V>) {
      return floor(x);
    } else {
      return x;
    }
  }
};

struct Ceil : Formula<1, Domain::numeric> {
  static constexpr std::string_view kName = "ceil";
  static constexpr bool kIgnoresSign = true;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    return -Floor{}(-x);
  }
};

struct Trunc : Formula<1, Domain::numeric> {
  static constexpr std::string_view kName = "trunc";
  static constexpr bool kIgnoresSign = true;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    if constexpr (Floating<V>) {
      return copysign(floor(abs(x)), x);
    } else {
      return x;
    }
  }
};

/// Halves go to the even neighbour.
struct Round : Formula<1, Domain::numeric> {
  static constexpr std::string_view kName = "round";
  static constexpr bool kIgnoresSign = true;
  template <class V>
  TENDRIL_FORMULA V operator()(V x) const {
    if constexpr (Floating<V>) {
      return round(x);
    } else {
      return x;
    }
  }
};

/// C's fmod, which is exact.
template <Floating V>
TENDRIL_FORMULA V truncated_remainder(V a, V b) {
  if constexpr (V::kFusesFma) {
    // While the quotient is an exact integer so is the fma, and it is at most one too large.
    const V quotient = floor(abs(a / b));
    const V rest = fma(-quotient, abs(b), abs(a));
    const V result = copysign(select(rest < 0, rest + abs(b), rest), a);
    const auto hard =
        (quotient >= 1 / Limits<V>::epsilon() && b != 0) || abs(b) == Limits<V>::infinity();
    return select_rarely(hard, [&] { return library_fmod(a, b); }, result);
  } else {
    return library_fmod(a, b);
  }
}

template <class V>
struct Division {
  V quotient;
  V remainder;
};

/// Python's divmod. An integer divided by zero gives two zeros.
template <class V>
TENDRIL_FORMULA Division<V> floored_division(V a, V b) {
  if constexpr (Floating<V>) {
    const V rest = truncated_remainder(a, b);
    const auto overshot = (rest < 0 && b > 0) || (rest > 0 && b < 0);
    const V quotient = round((a - rest) / b) - select(overshot, V(1), V(0));
    return {select(b == 0, a / b, copysign(quotient, a ^ b)),
            copysign(select(overshot, rest + b, rest), b)};
  } else if constexpr (Signed<V>) {
    // The most negative value over -1 would trap.
    const V quotient = select(b == -1, -a, a / select(b == 0 || b == -1, V(1), b));
    const V rest = a - quotient * b;
    const auto overshot = rest != 0 && (rest ^ b) < 0;
    return {select(b == 0, b, select(overshot, quotient - 1, quotient)),
            select(b == 0, b, select(overshot, rest + b, rest))};
  } else {
    const V quotient = a / select(b == 0, V(1), b);
    return {select(b == 0, b, quotient), select(b == 0, b, a - quotient * b)};
  }
}

struct FloorDivide : Formula<2, Domain::numeric> {
  static constexpr std::string_view kName = "floor_divide";
  static constexpr int kCost = 8;
  template <class V>
  TENDRIL_FORMULA V operator()(V a, V b) const {
    return floored_division(a, b).quotient;
  }
};

/// Has the sign of the divisor.
struct Remainder : Formula<2, Domain::numeric> {
  static constexpr std::string_view kName = "remainder";
  static constexpr int kCost = 8;
  template <class V>
  TENDRIL_FORMULA V operator()(V a, V b) const {
    return floored_division(a, b).remainder;
  }
};

}  // namespace tendril::detail::formula
