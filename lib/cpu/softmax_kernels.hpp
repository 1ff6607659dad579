#pragma once

#include <array>
#include <cstdint>

namespace tendril::detail::cpu {

enum class SoftmaxOutput { softmax, log_softmax, logsumexp };

/// Works through non-empty contiguous rows that lie `row_stride` elements apart, on the calling
/// thread. `out` is dense and does not overlap `in`.
using SoftmaxLoop = void (*)(void* out, const void* in, std::int64_t row_stride, std::int64_t rows,
                             std::int64_t length);

/// By SoftmaxOutput.
struct SoftmaxKernels {
  std::array<SoftmaxLoop, 3> float32;
  std::array<SoftmaxLoop, 3> float64;
};

}  // namespace tendril::detail::cpu
