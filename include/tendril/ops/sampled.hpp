#pragma once

#include <cstdint>
#include <optional>

#include <tendril/constants.hpp>
#include <tendril/ops/indexing.hpp>

// Functions that are given by samples or coefficients, with NumPy's names and definitions. Shapes
// that do not fit are a ShapeError.
namespace tendril {

struct InterpOptions {
  /// The results outside the range of `xp`. By default they are the first and the last of `fp`.
  std::optional<double> left{};
  std::optional<double> right{};
};

/// The piecewise linear function through the points (`xp`, `fp`), at each element of `x`. Throws
/// IndexError unless `xp` rises.
Tensor interp(Operand x, const Tensor& xp, const Tensor& fp, const InterpOptions& options = {});

enum class ConvolveMode : std::uint8_t {
  full,   ///< Wherever the vectors overlap.
  same,   ///< The middle of that, as long as the longer vector.
  valid,  ///< Where they overlap completely.
};

/// The convolution of two vectors, in time proportional to the product of their lengths.
Tensor convolve(const Tensor& a, const Tensor& v, ConvolveMode mode = ConvolveMode::full);

// In the next two, `spacing` is the distance between samples, or a vector of their positions.

/// Central differences along an axis, and one-sided ones at its ends. A vector needs no axis.
Tensor gradient(const Tensor& samples, Operand spacing = 1, OptionalInteger axis = none);

/// The integral by the trapezoidal rule.
Tensor trapezoid(const Tensor& samples, Operand spacing = 1, Integer axis = -1);

/// The polynomial at `x`. The coefficient of the highest power comes first.
Tensor polyval(const Tensor& coefficients, Operand x);

/// Adds multiples of `period`, so that no two neighbours differ by more than half of it.
Tensor unwrap(const Tensor& x, Integer axis = -1, double period = 2 * pi);

}  // namespace tendril
