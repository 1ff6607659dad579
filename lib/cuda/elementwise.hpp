#pragma once

#include "cuda/stream.hpp"

namespace tendril::detail::gpu {

/// The operands have the dtype of `out` and broadcast to it. Either may be `out` itself.
void add(Stream& stream, const View& out, const View& a, const View& b);

}  // namespace tendril::detail::gpu
