#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace tendril::detail::cpu {

/// One cheap step from a running value `t`, given an array's element `x` or a scalar `s`.
enum class Stage : std::uint8_t {
  add,                   ///< t + x
  subtract,              ///< t - x
  multiply,              ///< t x
  add_scalar,            ///< t + s
  subtract_scalar,       ///< t - s
  subtract_from_scalar,  ///< s - t
  multiply_scalar,       ///< t s
  negate,                ///< -t
  subtract_from,         ///< x - t, which as a first stage would be `subtract` again.
};

inline constexpr std::size_t kStageCount = static_cast<std::size_t>(Stage::subtract_from) + 1;

/// `second(first(a, b), c)` for `count` adjacent elements. Each stage is rounded, so the bits are
/// those of two loops. `out` may be the very memory of an operand that is not a scalar.
using PairLoop = void (*)(void* out, const void* a, const void* b, const void* c,
                          std::int64_t count);

/// Loads and stores bound the loops of cheap formulas, and a pair needs fewer of them.
struct PairKernels {
  /// By the first stage, and then the second.
  using Table = std::array<std::array<PairLoop, kStageCount>, kStageCount - 1>;

  Table float32;
  Table float64;
};

}  // namespace tendril::detail::cpu
