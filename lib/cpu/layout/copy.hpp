#pragma once

#include "base/array_view.hpp"

namespace tendril::detail::cpu {

/// Copies `from`, broadcast to the shape of `to` and converted to its dtype. Both may be strided;
/// they do not overlap. Floating point rounds to nearest even, and goes to integers by truncating
/// and saturating, with 0 for NaN. Integers wrap. Anything but zero is true.
void copy(const ArrayView& to, const ArrayView& from);

/// The same conversion for `count` adjacent elements, on the calling thread.
void convert(void* to, DType to_dtype, const void* from, DType from_dtype, std::int64_t count);

}  // namespace tendril::detail::cpu
