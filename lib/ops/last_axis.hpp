#pragma once

#include <concepts>
#include <cstddef>

#include "ops/family.hpp"

namespace tendril::detail {

/// Applies `function`, which works along the last axis, along `axis`. The other axes keep their
/// order, so that a kernel meets the rows in the order of memory.
template <std::invocable<Tensor> Function>
Tensor as_last_axis(const Tensor& x, std::size_t axis, Function function) {
  if (axis + 2 >= x.shape().size()) {
    // The same, and quicker to set up.
    return swapaxes(function(swapaxes(x, axis, -1)), axis, -1);
  }
  return moveaxis(function(moveaxis(x, axis, -1)), -1, axis);
}

}  // namespace tendril::detail
