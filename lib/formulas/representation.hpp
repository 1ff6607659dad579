#pragma once

#include <string_view>

#include "formulas/formula.hpp"

namespace tendril::detail::formula {

struct CopySign : Formula<2, Domain::floating> {
  static constexpr std::string_view kName = "copysign";
  template <class V>
  TENDRIL_FORMULA V operator()(V magnitude, V sign) const {
    return copysign(magnitude, sign);
  }
};

struct SignBit : Formula<1, Domain::floating, Result::boolean> {
  static constexpr std::string_view kName = "signbit";
  template <class V>
  TENDRIL_FORMULA auto operator()(V x) const {
    return copysign(V(1), x) < 0;
  }
};

/// `neighbour`, except where `x` has nowhere to go.
template <Floating V>
TENDRIL_FORMULA V unless_arrived(V x, V target, V neighbour) {
  return select(x < target || x > target, neighbour, select(is_nan(x), x, target));
}

/// For float32 and float64, whose magnitudes are in the order of their bits.
struct NextAfter : Formula<2, Domain::floating> {
  static constexpr std::string_view kName = "nextafter";
  template <class V>
  TENDRIL_FORMULA V operator()(V x, V target) const {
    const auto outward = (x > 0 && target > x) || (x < 0 && target < x);
    const V neighbour = select(outward, V::from_bits(x.bits() + 1), V::from_bits(x.bits() - 1));
    return unless_arrived(x, target,
                          select(x == 0, copysign(V(Limits<V>::denorm_min()), target), neighbour));
  }
};

/// Half types compute in float32, so this gives a value that rounds to the neighbour in `Format`.
template <class Format>
struct NextAfterHalf : Formula<2, Domain::floating> {
  static constexpr std::string_view kName = Format::kNextAfterName;
  template <class V>
  TENDRIL_FORMULA V operator()(V x, V target) const {
    // |x| epsilon is from one to two gaps, or two exactly on the way down from a power of two.
    const V step = larger(abs(x) * (0.625F * Format::kEpsilon), Format::kSmallest);
    const V moved = x + select(target > x, step, -step);
    const V finite = select(abs(x) == Limits<V>::infinity(), V(Format::kLargest), moved);
    return unless_arrived(x, target, copysign(finite, select(x == 0, target, x)));
  }
};

struct Float16Format {
  static constexpr std::string_view kNextAfterName = "nextafter_float16";
  static constexpr float kEpsilon = 0x1p-10F;
  static constexpr float kSmallest = 0x1p-24F;
  static constexpr float kLargest = 0x1.ffcp15F;
};

struct Bfloat16Format {
  static constexpr std::string_view kNextAfterName = "nextafter_bfloat16";
  static constexpr float kEpsilon = 0x1p-7F;
  static constexpr float kSmallest = 0x1p-133F;
  static constexpr float kLargest = 0x1.fep127F;
};

struct NextAfterFloat16 : NextAfterHalf<Float16Format> {};

struct NextAfterBfloat16 : NextAfterHalf<Bfloat16Format> {};

}  // namespace tendril::detail::formula
