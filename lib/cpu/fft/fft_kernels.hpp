#pragma once

#include <concepts>
#include <cstdint>
#include <span>

namespace tendril::detail::cpu {

/// A length with a larger prime factor needs Bluestein's algorithm.
inline constexpr int kLargestRadix = 61;

/// Transforms of one length, which are computed side by side, one in each vector lane. A complex
/// number is two adjacent T, and strides and distances count complex numbers.
template <std::floating_point T>
struct FftLines {
  std::int64_t length;
  /// The factors of the length, and the powers of exp(-2 pi i / length).
  std::span<const int> radices;
  const T* roots;
  /// A stride leads to the next element of a line, and a distance to the next line. `out` may be
  /// `in` if they are alike.
  const T* in;
  std::int64_t in_stride;
  std::int64_t in_distance;
  T* out;
  std::int64_t out_stride;
  std::int64_t out_distance;
  bool is_inverse;
  T scale;
  /// If not null, these replace the scale: a factor for each element of each group of lines, as a
  /// vector of real parts and one of imaginary parts.
  const T* twiddles = nullptr;
};

struct FftKernels {
  int vector_bytes;
  // These do the lines from `begin`, which is a multiple of the lanes, to `end`.
  void (*single)(const FftLines<float>& lines, std::int64_t begin, std::int64_t end);
  void (*twice)(const FftLines<double>& lines, std::int64_t begin, std::int64_t end);
};

}  // namespace tendril::detail::cpu
