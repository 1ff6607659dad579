#pragma once

#include <cstddef>
#include <span>

#include "base/array_view.hpp"

namespace tendril::detail::cpu {

/// Applies formula number `formula` to `inputs`, broadcast to the shape of the dense `out`. `out`
/// may be the very memory of a dense input of its own shape and dtype.
void map(std::size_t formula, const ArrayView& out, std::span<const ArrayView> inputs);

}  // namespace tendril::detail::cpu
