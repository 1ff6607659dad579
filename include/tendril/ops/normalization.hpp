#pragma once

#include <tendril/tensor.hpp>

// Each works along the last axis. `scale` and `bias` are numbers, or tensors that broadcast to `x`:
// usually one entry for each feature. Other shapes are a ShapeError, a negative `eps` a ValueError.

namespace tendril {

/// `(x - mean) / sqrt(variance + eps) * scale + bias`, accurate even where the mean is large.
Tensor layer_norm(const Tensor& x, Operand scale, Operand bias, double eps = 1e-5);

/// `x / sqrt(mean(x * x) + eps) * scale`.
Tensor rms_norm(const Tensor& x, Operand scale, double eps = 1e-6);

}  // namespace tendril
