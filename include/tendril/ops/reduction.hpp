#pragma once

#include <tendril/ops/indexing.hpp>
#include <tendril/tensor.hpp>

// Each reduces all axes unless `axes` names some. An axis that is out of range or named twice is a
// ShapeError.

namespace tendril {

/// Signed integers and bools give int64, unsigned integers uint64.
Tensor sum(const Tensor& x, const Axes& axes = none, KeepDims keep = {});
Tensor prod(const Tensor& x, const Axes& axes = none, KeepDims keep = {});

/// Integers and bools give the default floating dtype. The mean of nothing is NaN.
Tensor mean(const Tensor& x, const Axes& axes = none, KeepDims keep = {});

/// NaN propagates, and ties share the gradient evenly. An empty axis is a ShapeError. Of zeros
/// with both signs, either may be the result.
Tensor max(const Tensor& x, const Axes& axes = none, KeepDims keep = {});
Tensor min(const Tensor& x, const Axes& axes = none, KeepDims keep = {});

/// The int64 position of the first extreme, or of the first NaN; in the flat tensor without an
/// axis. An empty axis is a ShapeError.
Tensor argmax(const Tensor& x, OptionalInteger axis = none, KeepDims keep = {});
Tensor argmin(const Tensor& x, OptionalInteger axis = none, KeepDims keep = {});

template <std::same_as<KeepDims> Keep>
Tensor argmax(const Tensor& x, Keep keep) {
  return argmax(x, none, keep);
}

template <std::same_as<KeepDims> Keep>
Tensor argmin(const Tensor& x, Keep keep) {
  return argmin(x, none, keep);
}

/// Whether all, or any, of the elements are not zero.
Tensor all(const Tensor& x, const Axes& axes = none, KeepDims keep = {});
Tensor any(const Tensor& x, const Axes& axes = none, KeepDims keep = {});

struct VarianceOptions {
  /// Subtracted from the count in the divisor: 1 gives the sample variance.
  double correction = 0;
  bool keepdims = false;
};

/// The mean squared distance from the mean, and its square root, whose gradient is 0 where all
/// elements are equal.
Tensor var(const Tensor& x, const Axes& axes = none, const VarianceOptions& options = {});
Tensor std(const Tensor& x, const Axes& axes = none, const VarianceOptions& options = {});

template <std::same_as<KeepDims> Keep>
Tensor var(const Tensor& x, const Axes& axes, Keep keep) {
  return var(x, axes, {.keepdims = keep.value});
}

template <std::same_as<KeepDims> Keep>
Tensor std(const Tensor& x, const Axes& axes, Keep keep) {
  return tendril::std(x, axes, {.keepdims = keep.value});
}

}  // namespace tendril
