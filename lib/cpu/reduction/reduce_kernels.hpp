#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <tendril/dtype.hpp>

namespace tendril::detail::cpu {

/// The most that `each_column` takes, so that their totals stay in the first-level cache.
inline constexpr std::int64_t kMostReducedColumns = 1024;

/// Reduces a non-empty matrix with contiguous rows along one axis, on the calling thread. Strides
/// count elements.
struct ReduceLoops {
  /// The result of row i goes to `out[i * out_stride]`.
  void (*each_row)(void* out, std::int64_t out_stride, const void* in, std::int64_t row_stride,
                   std::int64_t rows, std::int64_t columns);
  /// The result of column j goes to `out[j]`.
  void (*each_column)(void* out, const void* in, std::int64_t row_stride, std::int64_t rows,
                      std::int64_t columns);
};

struct ReduceKernels {
  /// By Reduction and dtype. Those of bfloat16 give float32, and float16 has none.
  std::array<std::array<ReduceLoops, kDTypeCount>, 4> loops;
};

}  // namespace tendril::detail::cpu
