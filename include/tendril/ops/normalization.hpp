#pragma once

#include <tendril/tensor.hpp>

// Features come last. `scale` and `bias` are numbers, or tensors that broadcast to `x`:
// usually one entry for each feature. Other shapes are a ShapeError, a negative `eps` a ValueError.

namespace tendril {

/// `(x - mean) / sqrt(variance + eps) * scale + bias` along the last axis, accurate even where the
/// mean is large.
Tensor layer_norm(const Tensor& x, Operand scale, Operand bias, double eps = 1e-5);

/// `x / sqrt(mean(x * x) + eps) * scale` along the last axis.
Tensor rms_norm(const Tensor& x, Operand scale, double eps = 1e-6);

/// As `layer_norm`, for `x` [batch, ..., channels]. The channels are cut into `groups` runs, and
/// each run of each example has a mean and a variance over all axes but the first. Throws
/// ShapeError if `x` has no batch axis, or the groups do not divide the channels.
Tensor group_norm(const Tensor& x, Integer groups, Operand scale = 1, Operand bias = 0,
                  double eps = 1e-5);

/// `x / maximum(norms::lp(x, p, axes), eps)`: vectors of length 1, unless they were shorter than
/// `eps`.
Tensor normalize(const Tensor& x, double p = 2, const Axes& axes = -1, double eps = 1e-12);

}  // namespace tendril
