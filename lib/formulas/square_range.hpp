#pragma once

// Keeping sums of squares within the range of their type.

#include <concepts>

#include "formulas/formula.hpp"

namespace tendril::detail::formula {

/// A sum of squares within `1 / kLimit` and `kLimit` has lost nothing to the range of `T`. Scaling
/// the elements by `kFactor` or its reciprocal, which is exact, brings any other into safety.
template <std::floating_point T>
struct SquareRange {
  static constexpr T kLimit = T(std::same_as<T, float> ? 0x1p80 : 0x1p800);
  static constexpr T kFactor = T(std::same_as<T, float> ? 0x1p90 : 0x1p600);
};

/// What layer norm and RMS norm know of one row.
template <std::floating_point T>
struct RowStatistics {
  /// A power of two, which multiplies each element before the others apply.
  T factor;
  /// The mean is kept as two numbers: in one, a large mean would lose the digits that the distances
  /// from it consist of.
  T rough_mean;
  T rest_of_mean;
  T variance;
  /// From a distance to a standardized element.
  T gain;
  /// The same for the row as it was before `factor`.
  T inverse_deviation;

  /// Of a row that was measured with a `factor` of 1, the factor that it needs.
  TENDRIL_FORMULA T needed_factor(T eps) const {
    using Range = SquareRange<T>;
    // A sum that has overflowed may have left NaN.
    if (!(variance + eps <= Range::kLimit)) {
      return 1 / Range::kFactor;
    }
    // Around a larger mean, only a constant row has so small a variance.
    const bool is_tiny = variance + eps < 1 / Range::kLimit && rough_mean * rough_mean < 1;
    return is_tiny ? Range::kFactor : 1;
  }

  /// Sets the last two members from the others. `root` takes square roots.
  template <class Root>
  TENDRIL_FORMULA void finish(T eps, const Root& root) {
    if (factor < 1 && variance == 0) {
      // Scaled down, eps would be lost, and it is all that a constant row has.
      gain = inverse_deviation = 1 / root(eps);
    } else {
      gain = 1 / root(variance + eps * factor * factor);
      inverse_deviation = gain * factor;
    }
  }
};

}  // namespace tendril::detail::formula
