#pragma once

#include <cstdint>
#include <optional>

#include <tendril/solve/status.hpp>

namespace tendril::solve {

/// A solution is found once its estimated error is within `atol + rtol * abs(x)`. Without either,
/// they follow the dtype and the size of the solution.
struct Options {
  std::optional<double> rtol{};
  std::optional<double> atol{};
  std::optional<std::int64_t> max_steps{};
  OnFailure on_failure = OnFailure::raise;
  Watch watch{};
};

/// What `bounds` returns.
template <class Lower, class Upper>
struct Bounds {
  Lower lower;
  Upper upper;
};

/// Each is a tree like the start, whose tensors broadcast to that one's, or one number for all
/// elements. An infinite bound is none.
template <class Lower, class Upper>
Bounds<Lower, Upper> bounds(Lower lower, Upper upper) {
  return {std::move(lower), std::move(upper)};
}

}  // namespace tendril::solve
