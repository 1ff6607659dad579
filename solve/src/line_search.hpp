#pragma once

#include "stationary.hpp"

namespace tendril::solve::detail {

/// A point with the function's value and gradient there.
struct Evaluation {
  Tensor x;
  Tensor value;
  Tensor gradient;
};

Evaluation evaluate(const VectorFunction& f, const Tensor& x);

struct Search {
  /// The best point, which may be the first.
  Evaluation best;
  /// Whether the slope there is far smaller, or changes its sign right beside it.
  Tensor is_at_minimum;
  /// Whether the nearest point that was refused is NaN or infinite.
  Tensor has_met_nan;
};

/// Looks along `direction`, bent at the bounds, for a point that meets the strong Wolfe conditions.
/// Steps shorter than `resolution` count as none. `highest` is the largest magnitude that the
/// function has had.
Search search_line(const VectorFunction& f, const Box& box, const Evaluation& from,
                   const Tensor& direction, const Tensor& resolution, const Tensor& highest);

}  // namespace tendril::solve::detail
