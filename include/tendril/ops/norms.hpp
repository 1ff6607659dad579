#pragma once

#include <tendril/tensor.hpp>

/// Entrywise norms: the elements of `axes` count as one vector. All but `l0` are
/// `linalg::vector_norm`, so they are floating and have gradient 0 at 0.
namespace tendril::norms {

/// The int64 number of elements that are not zero.
Tensor l0(const Tensor& x, const Axes& axes = none, KeepDims keep = {});
/// The sum of the magnitudes, the Euclidean length, and the largest magnitude.
Tensor l1(const Tensor& x, const Axes& axes = none, KeepDims keep = {});
Tensor l2(const Tensor& x, const Axes& axes = none, KeepDims keep = {});
Tensor linf(const Tensor& x, const Axes& axes = none, KeepDims keep = {});

/// `sum(abs(x)^p)^(1/p)`, or its limit for an infinite `p`. For 0 it counts, in floating point.
Tensor lp(const Tensor& x, double p, const Axes& axes = none, KeepDims keep = {});

}  // namespace tendril::norms
