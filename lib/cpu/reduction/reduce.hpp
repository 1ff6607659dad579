#pragma once

#include <cstdint>

#include "base/array_view.hpp"

namespace tendril::detail::cpu {

enum class Reduction { sum, prod, max, min };
enum class Extreme { max, min };

/// Reduces the axes of `in` whose bits are set in `axes`. `out` is dense, has the dtype of `in` and
/// one element per position of the other axes; its shape is not read. Bools take only `max` and
/// `min`, and those two never get an empty axis.
void reduce(Reduction reduction, const ArrayView& out, const ArrayView& in, std::uint64_t axes);

/// Writes the first position of the extreme along a non-empty `axis` to the dense int64 `out`,
/// whose shape is not read. NaN is the extreme in both directions.
void locate(Extreme extreme, const ArrayView& out, const ArrayView& in, int axis);

}  // namespace tendril::detail::cpu
