#pragma once

#include <tendril/tensor.hpp>

namespace tendril {

/// How many elements are not zero, as int64.
Tensor count_nonzero(const Tensor& x, const Axes& axes = none, KeepDims keep = {});

/// Whether a value goes before or after the elements that equal it.
enum class Side { left, right };

struct SearchOptions {
  Side side = Side::left;
  /// If defined, the positions that put the searched tensor in order, as `argsort` gives them.
  Tensor sorter{};
};

/// For each of `values`, the int64 position where it would go in the ascending 1-D `sorted`, which
/// has any NaN last. A uint64 tensor and a signed one are compared as float64.
Tensor searchsorted(const Tensor& sorted, Operand values, const SearchOptions& options = {});

struct UniqueAll {
  Tensor values;
  /// Where each value first occurs in the flat tensor.
  Tensor indices;
  /// For each element, in the tensor's shape, its position in `values`.
  Tensor inverse_indices;
  Tensor counts;
};

struct UniqueCounts {
  Tensor values;
  Tensor counts;
};

struct UniqueInverse {
  Tensor values;
  Tensor inverse_indices;
};

/// The distinct values of a flattened tensor, ascending. Each NaN is distinct, and -0 equals 0. The
/// shapes depend on the data, so `jit` and `vmap` throw TransformError.
UniqueAll unique_all(const Tensor& x);
UniqueCounts unique_counts(const Tensor& x);
UniqueInverse unique_inverse(const Tensor& x);
Tensor unique_values(const Tensor& x);

}  // namespace tendril
