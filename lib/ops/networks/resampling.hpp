#pragma once

#include <tendril/ops/resampling.hpp>

namespace tendril::detail {

/// Keys' cubic kernel at a `distance` of at most 1, and at one from 1 to 2, for numbers or tensors.
template <class Value>
Value cubic_near(const Value& distance, double a) {
  return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
}

template <class Value>
Value cubic_far(const Value& distance, double a) {
  return a * (distance - 1) * (distance - 2) * (distance - 2);
}

/// The `a` of PyTorch's bicubic mode, unless it antialiases.
inline constexpr double kTorchCubic = -0.75;

constexpr bool is_nearest(Interpolation mode) {
  return mode == Interpolation::nearest || mode == Interpolation::nearest_exact;
}

}  // namespace tendril::detail
