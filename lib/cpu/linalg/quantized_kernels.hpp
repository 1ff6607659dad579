#pragma once

#include <cstddef>
#include <cstdint>

#include <tendril/ops/quantized.hpp>

namespace tendril::detail::cpu {

/// `count` rows of `depth` codes, each with a scale for every kCodesPerScale of them.
struct QuantizedRows {
  const std::int8_t* codes;
  std::int64_t stride;
  /// [count, groups], dense.
  const float* scales;
  std::int64_t count;
  std::int64_t depth;

  std::int64_t groups() const { return scale_count(depth); }
};

/// Note [Digits]. To meet 8-bit codes in integer dot products, a group of activations becomes
/// 14-bit multiples of a common unit, each in two digits: x = unit * (128 * high + low). That loses
/// 64 times less than the weights have lost, and with digits from -64 to 64 no instruction
/// saturates.
struct alignas(64) DigitGroup {
  std::int8_t high[kCodesPerScale];
  std::int8_t low[kCodesPerScale];
  /// What each lane of the dot product gives for codes of 0, which x86 takes as 128.
  std::int32_t excess[16];
  float unit;
};

struct QuantizedKernels {
  /// Returns false if the digits do not do the row justice: an element is not finite or of an
  /// extreme size, or dwarfs the others.
  bool (*to_digits)(DigitGroup* groups, const float* row, std::int64_t depth);
  /// The dot product of one row of activations with each of `rows`.
  void (*dots)(float* out, const DigitGroup* activations, const QuantizedRows& rows);
  /// Writes the weights that `rows` stand for, densely.
  void (*widen)(float* out, const QuantizedRows& rows);
};

}  // namespace tendril::detail::cpu
