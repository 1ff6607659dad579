#include <tendril/core.hpp>
#include <tendril/solve/status.hpp>

namespace tendril::solve {

std::string_view describe(Status status) {
  switch (status) {
    case Status::running:
      return "it has not finished";
    case Status::converged:
      return "the tolerance was met";
    case Status::stopped:
      return "the watch stopped it";
    case Status::out_of_steps:
      return "the steps ran out before the tolerance was met; raise max_steps, or loosen the "
             "tolerance";
    case Status::stalled:
      return "no step makes progress, but the tolerance is not met; there may be no solution near "
             "here, or the function may be too noisy for the tolerance";
    case Status::not_finite_at_start:
      return "the start, the function or its derivative is NaN or infinite at the start";
    case Status::not_finite:
      return "the function or its derivative became NaN or infinite, and no shorter step avoids "
             "that";
    case Status::step_underflow:
      return "the step size underflowed; the solution may blow up here, or the function may jump "
             "at a time that is not among the jumps";
    case Status::stiff:
      return "the steps ran out because the problem is stiff; use {.method = solve::Ode::stiff}";
    case Status::unsorted_times:
      return "the times are not sorted; they must be finite, and all rise or all fall";
    case Status::unsorted_jumps:
      return "the jumps are not sorted; each must be later than the one before";
    case Status::crossed_bounds:
      return "the bounds cross; no lower bound may be above its upper bound, or be NaN";
    case Status::singular:
      return "the Jacobian is singular; start elsewhere, or use least_squares";
    case Status::no_sign_change:
      return "the function has the same sign at both ends of the bracket";
    case Status::discontinuous:
      return "the function changes its sign at a jump or a pole, and not at a root";
    case Status::not_positive_definite:
      return "the function or its preconditioner is not positive definite; use gmres";
  }
  throw ValueError("solve::describe: the number is not a status");
}

std::string_view describe(const Tensor& status) {
  return describe(static_cast<Status>(status.item<std::uint8_t>()));
}

Tensor operator==(const Tensor& status, Status other) { return status == static_cast<int>(other); }

Tensor end_if(const Tensor& status, const Tensor& condition, Status next) {
  return where(condition & (status == Status::running), static_cast<int>(next), status);
}

Tensor running() { return zeros({}, int64); }

}  // namespace tendril::solve
