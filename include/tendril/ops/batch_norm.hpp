#pragma once

#include <tendril/tensor.hpp>

// The fused op behind `nn::BatchNorm`.

namespace tendril::detail {

struct BatchNormalized {
  Tensor result;
  Tensor mean;
  /// Without Bessel's correction. The variance might not fit the dtype.
  Tensor deviation;
};

/// Standardises each column of `x`, [rows, channels] and not empty, by its own statistics, and then
/// applies `scale` and `bias`, [channels]. All are float32, or all float64.
BatchNormalized batch_norm(const Tensor& x, const Tensor& scale, const Tensor& bias, double eps);

}  // namespace tendril::detail
