#pragma once

#include <tendril/tensor.hpp>

namespace tendril {

/// The int64 positions that put `axis` in ascending order. The sort is stable, with NaN last.
Tensor argsort(const Tensor& x, Integer axis = -1);

/// `x` in the order of `argsort`.
Tensor sort(const Tensor& x, Integer axis = -1);

}  // namespace tendril
