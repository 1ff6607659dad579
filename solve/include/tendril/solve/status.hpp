#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include <tendril/error.hpp>
#include <tendril/tensor.hpp>

namespace tendril {

/// A solver that did not meet its tolerance. The message says why, and how far it came.
class SolveError : public Error {
 public:
  using Error::Error;
};

namespace solve {

/// Why a solver has stopped. A result holds it as a 0-d int64 tensor, which compares with these.
enum class Status : std::uint8_t {
  running,
  converged,
  stopped,  ///< By `watch`.
  out_of_steps,
  stalled,
  not_finite_at_start,
  not_finite,
  step_underflow,
  stiff,
  unsorted_times,
  unsorted_jumps,
  crossed_bounds,
  singular,
  no_sign_change,
  discontinuous,
  not_positive_definite,
};

/// The cause and its remedy, as a sentence.
std::string_view describe(Status status);

/// The same for the `status` of a result.
std::string_view describe(const Tensor& status);

/// A bool tensor of the shape of `status`.
Tensor operator==(const Tensor& status, Status other);

/// `status`, with `next` where it is still `running` and the bool tensor `condition` is true.
Tensor end_if(const Tensor& status, const Tensor& condition, Status next);

/// The status of a solver that has just started.
Tensor running();

enum class OnFailure : std::uint8_t { raise, report };

/// With `.on_failure = report`, a solver that fails returns a result whose `ok` is false.
inline constexpr OnFailure report = OnFailure::report;

/// What a solver says of its state.
struct Progress {
  Tensor status;
  /// A 0-d int64.
  Tensor steps;
  /// The time of an ODE, the value of a minimised function, the cost of a fit, or else the largest
  /// residual.
  Tensor value;
  /// The elements of the solution so far, in the order of `ravel`.
  Tensor x;
};

/// It is called with real values after each step, under `jit` too, and returns false to stop.
using Watch = std::function<bool(const Progress&)>;

}  // namespace solve
}  // namespace tendril
