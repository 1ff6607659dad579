#pragma once

#include <cstdint>

// The kernels whose vectors run along the channels, which are the last axis of dense arrays. They
// run on the calling thread.

namespace tendril::detail::cpu {

/// How windows pass along the height or the width.
struct PooledAxis {
  std::int64_t size;
  std::int64_t windows;
  std::int64_t taps;
  std::int64_t stride;
  std::int64_t dilation;
  std::int64_t before;
};

struct PoolGeometry {
  PooledAxis down;
  PooledAxis across;
  std::int64_t channels;
};

/// Rows to be measured from `centre`, and their cotangent or null.
template <class T>
struct CentredRows {
  const T* x;
  const T* d;
  const T* centre;
  std::int64_t count;
  std::int64_t channels;
};

template <class T>
struct ChannelLoops {
  /// Fills one row of the result from a whole image.
  void (*max_pool)(PoolGeometry geometry, std::int64_t row, const T* image, T* out);
  /// Adds that row's cotangent to the first maximum of each window.
  void (*max_pool_backward)(PoolGeometry geometry, std::int64_t row, const T* image, const T* d_out,
                            T* d_image);
  /// Three rows of sums, with `c = x - centre`: of `c`, of `c * d` and of `d`. Without a `d`, `c`
  /// stands in for it.
  void (*sum_rows)(CentredRows<T> rows, T* sums);
  /// `slope * (x - centre) + offset`, plus `gain * d`.
  void (*scale_rows)(CentredRows<T> rows, const T* slope, const T* offset, const T* gain, T* out);
};

struct ChannelKernels {
  ChannelLoops<float> float32;
  ChannelLoops<double> float64;
};

}  // namespace tendril::detail::cpu
