#pragma once

#include <optional>

#include <tendril/ops/indexing.hpp>
#include <tendril/ops/reduction.hpp>

// Summaries of data, with NumPy's names and definitions.
namespace tendril {

struct NanToNumOptions {
  double nan = 0;
  /// By default, the dtype's largest and least finite numbers.
  std::optional<double> posinf{};
  std::optional<double> neginf{};
};

/// `x` with finite numbers in place of NaN and the infinities.
Tensor nan_to_num(const Tensor& x, const NanToNumOptions& options = {});

/// These skip each NaN. With nothing left a sum is 0, a product 1, an index an IndexError, and any
/// other result NaN.
Tensor nansum(const Tensor& x, const Axes& axes = none, KeepDims keep = {});
Tensor nanprod(const Tensor& x, const Axes& axes = none, KeepDims keep = {});
Tensor nanmean(const Tensor& x, const Axes& axes = none, KeepDims keep = {});
Tensor nanmax(const Tensor& x, const Axes& axes = none, KeepDims keep = {});
Tensor nanmin(const Tensor& x, const Axes& axes = none, KeepDims keep = {});
Tensor nanargmax(const Tensor& x, OptionalInteger axis = none, KeepDims keep = {});
Tensor nanargmin(const Tensor& x, OptionalInteger axis = none, KeepDims keep = {});
Tensor nanvar(const Tensor& x, const Axes& axes = none, const VarianceOptions& options = {});
Tensor nanstd(const Tensor& x, const Axes& axes = none, const VarianceOptions& options = {});
Tensor nanmedian(const Tensor& x, const Axes& axes = none, KeepDims keep = {});
Tensor nanquantile(const Tensor& x, Operand q, const Axes& axes = none, KeepDims keep = {});

/// The value below which the share `q` of the elements lie, by linear interpolation. The axes of
/// `q` come first in the result. A `q` outside [0, 1] is an IndexError.
Tensor quantile(const Tensor& x, Operand q, const Axes& axes = none, KeepDims keep = {});
Tensor median(const Tensor& x, const Axes& axes = none, KeepDims keep = {});

struct CovarianceOptions {
  /// Whether each row is a variable and each column an observation, and not the other way round.
  bool rowvar = true;
  /// The sums are divided by the number of observations less this.
  double correction = 1;
};

/// The covariances or the correlations of the variables in a matrix, or in a vector that is one.
Tensor cov(const Tensor& x, const CovarianceOptions& options = {});
Tensor corrcoef(const Tensor& x, const CovarianceOptions& options = {});

/// The same for the variables of `x` followed by those of `y`.
Tensor cov(const Tensor& x, const Tensor& y, const CovarianceOptions& options = {});
Tensor corrcoef(const Tensor& x, const Tensor& y, const CovarianceOptions& options = {});

struct HistogramOptions {
  /// The outer edges of equal bins. By default they are the extremes of the data, which must then
  /// be finite.
  std::optional<std::pair<double, double>> range{};
  /// What each element counts for, in the shape of the data.
  Tensor weights{};
  /// Scales the counts so that they integrate to 1.
  bool density = false;
};

struct Histogram {
  Tensor counts;
  Tensor edges;
};

/// Counts all elements into equal bins, or between rising `edges`. A bin includes its left edge,
/// and the last one its right edge too. Elements outside, and NaN, are left out.
Histogram histogram(const Tensor& x, Integer bins = 10, const HistogramOptions& options = {});
Histogram histogram(const Tensor& x, const Tensor& edges, const HistogramOptions& options = {});

struct BincountOptions {
  Tensor weights{};
  /// By default it is one more than the largest element, which `jit` and `vmap` cannot know.
  OptionalInteger length = none;
};

/// How often each integer occurs in a vector. One that is negative or too large is an IndexError.
Tensor bincount(const Tensor& x, const BincountOptions& options = {});

/// Row i of the `count` rows is the sum of the rows of `data` whose id is i. An id that is negative
/// or too large is an IndexError.
Tensor segment_sum(const Tensor& data, const Tensor& ids, Integer count);

/// Whether each element of `x` equals some element of `candidates`.
Tensor isin(const Tensor& x, const Tensor& candidates);

/// The running extreme along an axis, or along the flattened tensor. It is NaN from a NaN on.
Tensor cummax(const Tensor& x, OptionalInteger axis = none);
Tensor cummin(const Tensor& x, OptionalInteger axis = none);

}  // namespace tendril
