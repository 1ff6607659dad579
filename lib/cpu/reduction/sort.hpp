#pragma once

#include "base/array_view.hpp"

namespace tendril::detail::cpu {

enum class Order { ascending, descending };

/// Writes the first positions of a stable sort of each row of `in` to a row of the dense int64
/// `out`, as many as that has room for. NaN is the largest value, and the two zeros are equal.
void sort_positions(Order order, const ArrayView& out, const ArrayView& in);

}  // namespace tendril::detail::cpu
