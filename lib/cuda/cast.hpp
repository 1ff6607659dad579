#pragma once

#include "cuda/stream.hpp"

namespace tendril::detail::gpu {

/// `copy` between different dtypes.
void cast(Stream& stream, const View& to, const View& from);

}  // namespace tendril::detail::gpu
