#pragma once

#include <limits>

namespace tendril::backend {

/// For one step of an optimizer on one parameter:
///
/// - "sgd_update" (parameter, gradient, rate, [scale]);
/// - "momentum_update" (parameter, velocity, gradient, rate, [scale]);
/// - "adam_update" (parameter, first moment, second moment, gradient, rate, count, [scale]).
///
/// Each gives the new values of the inputs before the gradient, and an output may be the very
/// memory of its input. Those and the gradient have one shape, and are all float32 or all float64.
/// The rest are 0-d. `rate` and `scale` are float64; `count`, the number of this step from 1, is
/// int64.
///
/// Where a second moment would overflow, or underflow beside so small an `eps` that this matters,
/// the element holds minus the moment's square root.
///
/// The gradient is multiplied by `scale`, clipped to `limit`, and gains `penalty * parameter`.
struct UpdateAttributes {
  /// The decay of the velocity or the first moment.
  double beta1 = 0;
  double beta2 = 0;
  double eps = 0;
  double limit = std::numeric_limits<double>::infinity();
  double penalty = 0;
  /// The parameter also loses `rate * decay` of itself.
  double decay = 0;
  bool nesterov = false;
  bool operator==(const UpdateAttributes&) const = default;
};

}  // namespace tendril::backend
