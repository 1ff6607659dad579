#pragma once

#include "scalar/code.hpp"

namespace tendril::detail::scalar {

/// Gives each buffer of working memory an offset that is a multiple of `alignment`, and sets
/// `work_bytes`. Buffers that are not in use at the same time may overlap.
void place_work_buffers(Code& code, std::int64_t alignment);

}  // namespace tendril::detail::scalar
