#pragma once

#include <tendril/tensor.hpp>

namespace tendril::detail {

/// The point below which a standard normal, restricted to the interval from `start` to `end`, has
/// the probability `share`. All are float64, and `share` is strictly between 0 and 1. `end` may be
/// infinite. The result has float32's accuracy from a `start` of 2 on, and float64's from 4 on.
Tensor normal_tail_quantile(const Tensor& share, const Tensor& start, const Tensor& end);

}  // namespace tendril::detail
