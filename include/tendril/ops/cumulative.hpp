#pragma once

#include <optional>

#include <tendril/ops/indexing.hpp>
#include <tendril/tensor.hpp>

namespace tendril {

struct CumulativeOptions {
  /// What `x` is converted to first, and the result's dtype. Without it, that is as for `sum`.
  std::optional<DType> dtype{};
  /// Starts the result with the sum or product of nothing, which makes the axis one longer.
  bool include_initial = false;
};

/// The running sums along `axis`, accumulated in 64 bits. Throws ShapeError if `x` has several axes
/// and none is named.
Tensor cumulative_sum(const Tensor& x, OptionalInteger axis = none,
                      const CumulativeOptions& options = {});

/// The same for products. The derivatives divide by nothing, so they are right at zeros.
Tensor cumulative_prod(const Tensor& x, OptionalInteger axis = none,
                       const CumulativeOptions& options = {});

/// NumPy's spellings: without an axis, `x` counts as flat.
Tensor cumsum(const Tensor& x, OptionalInteger axis = none, const CumulativeOptions& options = {});
Tensor cumprod(const Tensor& x, OptionalInteger axis = none, const CumulativeOptions& options = {});

struct DiffOptions {
  /// How many times the differences are taken.
  Integer n = 1;
  /// If defined, joined to `x` along the axis first. A 0-d tensor stands for one whole slice.
  Tensor prepend{};
  Tensor append{};
};

/// Each element minus the one before it along `axis`; for bools, whether they differ.
Tensor diff(const Tensor& x, Integer axis = -1, const DiffOptions& options = {});

}  // namespace tendril
