#pragma once

#include <cstdint>
#include <optional>

#include <tendril/detail/traced_call.hpp>

namespace tendril {

/// A derivative disagrees with finite differences.
class GradientMismatch : public Error {
 public:
  using Error::Error;
};

struct CheckGradsOptions {
  bool forward = true;
  bool reverse = true;
  /// The step of the central differences. By default it suits the narrowest floating dtype among
  /// arguments and results, as does the tolerance: 1e-5 and 1e-5 for float64, 3e-3 and 1e-2 for
  /// float32.
  std::optional<double> step{};
  /// Relative. For a slope below 1 it is absolute as far as finite differences cannot resolve it.
  std::optional<double> tolerance{};
  /// Chooses the random directions.
  std::uint64_t seed = 0;
};

namespace detail {

void check_flat_grads(FlatFunction function, const FlatTrees& primals, std::int64_t order,
                      const CheckGradsOptions& options);

}  // namespace detail

/// Compares the derivatives of `function` at `x` with central differences along random directions,
/// in every mix of the two modes up to `order`. Throws GradientMismatch, with the modes and the
/// paths, where they differ. float64 gives much the sharpest check.
template <class F, tree::Tree X>
void check_grads(F&& function, const X& x, Integer order = 1,
                 const CheckGradsOptions& options = {}) {
  const auto call = detail::trace_primals("check_grads", function, x);
  detail::check_flat_grads(detail::flattened(call), call.inputs(), order, options);
}

}  // namespace tendril
