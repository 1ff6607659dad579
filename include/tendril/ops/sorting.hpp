#pragma once

#include <tendril/tensor.hpp>

namespace tendril {

/// The int64 positions that put `axis` in ascending order. The sort is stable, with NaN last.
Tensor argsort(const Tensor& x, Integer axis = -1);

/// `x` in the order of `argsort`.
Tensor sort(const Tensor& x, Integer axis = -1);

struct SortOptions {
  /// Puts NaN first and then the largest. Equal elements still keep their order.
  bool descending = false;
  /// False only permits another order of equal elements; every sort is stable.
  bool stable = true;
};

/// The same, with a choice of direction.
Tensor argsort(const Tensor& x, Integer axis, const SortOptions& options);
Tensor sort(const Tensor& x, Integer axis, const SortOptions& options);

struct TopK {
  Tensor values;
  Tensor indices;
};

/// The first `k` entries of a descending sort along `axis`, and their int64 positions. Throws
/// ShapeError unless the axis has that many.
TopK topk(const Tensor& x, Integer k, Integer axis = -1);

}  // namespace tendril
