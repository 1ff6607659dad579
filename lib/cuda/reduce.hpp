#pragma once

#include <cstdint>

#include "cuda/stream.hpp"

namespace tendril::detail::gpu {

/// Adds along the axes of `in` whose bits are set in `axes`. `out` is dense, and has one
/// element per position of the other axes; its shape is not read.
void sum(Stream& stream, const View& out, const View& in, std::uint64_t axes);

}  // namespace tendril::detail::gpu
