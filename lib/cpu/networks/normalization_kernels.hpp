#pragma once

#include <array>
#include <cstdint>

namespace tendril::detail::cpu {

/// Layer norm takes each row's mean away and has a bias; RMS norm does neither.
enum class Normalization { layer, rms };

/// Dense rows that are not empty, and the scale for their columns.
template <class T>
struct NormalizedRows {
  const T* x;
  const T* scale;
  std::int64_t count;
  std::int64_t length;
  T eps;
};

/// They run on the calling thread.
template <class T>
struct NormalizationLoops {
  void (*forward)(const NormalizedRows<T>& rows, const T* bias, T* out);
  /// Fills `d_x`, and adds to `d_scale` and `d_bias`.
  void (*backward)(const NormalizedRows<T>& rows, const T* d_out, T* d_x, T* d_scale, T* d_bias);
};

/// By Normalization.
struct NormalizationKernels {
  std::array<NormalizationLoops<float>, 2> float32;
  std::array<NormalizationLoops<double>, 2> float64;
};

}  // namespace tendril::detail::cpu
