#pragma once

#include <array>
#include <cstdint>

namespace tendril::detail::cpu {

enum class SoftmaxOutput { softmax, log_softmax, logsumexp };

/// Works through non-empty contiguous rows that lie `row_stride` elements apart, on the calling
/// thread. `out` is dense and does not overlap `in`.
using SoftmaxLoop = void (*)(void* out, const void* in, std::int64_t row_stride, std::int64_t rows,
                             std::int64_t length);

/// The cotangent of the input, from the output and its cotangent. All rows are dense.
using SoftmaxBackwardLoop = void (*)(void* d_in, const void* d_out, const void* out,
                                     std::int64_t rows, std::int64_t length);

/// By SoftmaxOutput.
struct SoftmaxKernels {
  std::array<SoftmaxLoop, 3> float32;
  std::array<SoftmaxLoop, 3> float64;
  std::array<SoftmaxBackwardLoop, 2> float32_backward;
  std::array<SoftmaxBackwardLoop, 2> float64_backward;
};

}  // namespace tendril::detail::cpu
