#pragma once

#include "cuda/stream.hpp"

namespace tendril::detail::gpu {

/// `out` is dense. Both have one shape and one dtype, which is float32 or has 64 bits.
void cumulative_sum(Stream& stream, const View& out, const View& in, int axis);

}  // namespace tendril::detail::gpu
