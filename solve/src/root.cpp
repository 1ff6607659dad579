#include <cmath>
#include <sstream>

#include <tendril/solve/root.hpp>

#include "implicit.hpp"
#include "tolerance.hpp"

namespace tendril::solve::detail {
namespace {

using linalg::vector_norm;

constexpr std::string_view kResidual = "the largest residual";

struct Iterate {
  Tensor x;
  Tensor residual;
  /// The largest element of any `x` so far.
  Tensor peak;
  Tensor steps;
  Tensor status;
};

Iterate first_iterate(const Tensor& x, const Tensor& residual) {
  const Tensor status =
      end_if(running(), ~(all_finite(x) & all_finite(residual)), Status::not_finite_at_start);
  return {x, residual, largest(x), zeros({}, int64),
          end_if(status, all(residual == 0), Status::converged)};
}

/// Newton's method. It halves a step until the norm of the residual falls.
struct Newton {
  struct Trial {
    Tensor share;
    Tensor residual;
  };

  Iterate start() const {
    const Tensor residual = f(first);
    if (residual.size() != first.size()) {
      std::ostringstream text;
      text << "solve::root: there are " << residual.size() << " equations for " << first.size()
           << " unknowns; use least_squares unless there are as many of each";
      throw ShapeError(text.str());
    }
    return first_iterate(first, residual);
  }

  Iterate step(const Iterate& s) const {
    const Tensor jacobian = jacfwd(f)(s.x);
    const Tensor newton = -linalg::solve(jacobian, s.residual);
    Tensor status =
        end_if(s.status, ~all_finite(jacobian) & (s.steps == 0), Status::not_finite_at_start);
    status = end_if(status, ~all_finite(jacobian), Status::not_finite);
    status = end_if(status, ~all_finite(newton), Status::singular);
    const Tensor whole = where(status == Status::running, newton, 0);

    const Tensor norm = vector_norm(s.residual);
    const auto trial_at = [&](const Tensor& share) { return Trial{share, f(s.x + share * whole)}; };
    const auto is_better = [&](const Trial& trial) {
      return vector_norm(trial.residual) < (1 - 1e-4 * trial.share) * norm;
    };
    const auto goes_on = [&](const Trial& trial) {
      return ~is_better(trial) & ~tolerance.covers(trial.share * whole, s.x, s.peak);
    };
    const Trial last = while_loop(
        goes_on, [&](const Trial& trial) { return trial_at(trial.share / 2); },
        trial_at(number_like(norm, 1)));
    const Tensor moves = is_better(last);

    // Beside a vertical tangent the step is short although no root is near. The residual there
    // neither shrinks with the step nor is as small as rounding makes it.
    const Tensor is_finite = all_finite(last.residual);
    const Tensor rounding = tolerance.slack() * tolerance.rtol() * matmul(abs(jacobian), abs(s.x));
    const Tensor is_explained =
        (vector_norm(last.residual) <= norm / 2) | (norm <= vector_norm(rounding));
    const Tensor is_close =
        where(moves, tolerance.covers(whole, s.x, s.peak), tolerance.excuses(whole, s.x, s.peak));
    // A residual may also underflow to 0, as exp does.
    const Tensor is_exact = all(last.residual == 0) & (norm > finfo(norm.dtype()).smallest_normal);
    status = end_if(status, is_exact | (is_close & is_finite & is_explained), Status::converged);
    status = end_if(status, ~moves & ~is_finite, Status::not_finite);
    // A line search that fails far from a root has met a minimum of the norm, where J is singular.
    status = end_if(status, ~moves & (last.share < 1e-3 * std::sqrt(tolerance.rtol())),
                    Status::singular);
    const Tensor x = where(moves, s.x + last.share * whole, s.x);
    return {x, where(moves, last.residual, s.residual), maximum(s.peak, largest(x)), s.steps + 1,
            end_if(status, ~moves, Status::stalled)};
  }

  static Progress progress(const Iterate& s) {
    return {s.status, s.steps, largest(s.residual), s.x};
  }

  const VectorFunction& f;
  const Tensor& first;
  Tolerance tolerance;
};

/// The residual is f(x) - x, and so the next step.
struct Repetition {
  /// A part that shrinks fast hides one that shrinks slowly. So it watches for so many more steps.
  static constexpr int kConfirmations = 6;

  struct State {
    Iterate at;
    /// The point that first seemed close enough, and for how many steps x has stayed with it.
    Tensor candidate;
    Tensor confirmations;
  };

  State start() const { return {first_iterate(first, f(first) - first), first, zeros({}, int64)}; }

  State step(const State& state) const {
    const Iterate& s = state.at;
    const Tensor x = s.x + s.residual;
    const Tensor residual = f(x) - x;
    const Tensor peak = maximum(s.peak, largest(x));
    // If the steps go on shrinking at this rate, they add up to the next one over 1 - rate. Steps
    // that do not shrink are noise only if they turn back.
    const Tensor rate = vector_norm(residual) / vector_norm(s.residual);
    const Tensor turns = dot(residual, s.residual) <= 0;
    const Tensor is_close = where(rate < 1, tolerance.covers(residual / (1 - rate), x, peak),
                                  turns & (state.confirmations > 0));
    const Tensor candidate = where(state.confirmations > 0, state.candidate, x);
    const Tensor confirmations =
        where(is_close & tolerance.covers(x - candidate, x, peak), state.confirmations + 1, 0);
    const Tensor is_rounding = (rate >= 1) & turns &
                               (largest(residual) <= 4 * epsilon_of(x.dtype()) * largest(x)) &
                               tolerance.covers(residual / tolerance.slack(), x, peak);
    Tensor status = end_if(s.status, ~all_finite(residual), Status::not_finite);
    status = end_if(status, (confirmations > kConfirmations) | is_rounding | all(residual == 0),
                    Status::converged);
    return {{x, residual, peak, s.steps + 1, status}, candidate, confirmations};
  }

  static Progress progress(const State& state) { return Newton::progress(state.at); }

  const VectorFunction& f;
  const Tensor& first;
  Tolerance tolerance;
};

template <class Method>
Solution<Tensor> find(std::string_view name, const VectorFunction& f,
                      const VectorFunction& equation, const Tensor& start, const Options& options,
                      std::int64_t usual_steps) {
  const DefaultDevice device(start.device());
  const DriverOptions driving = driver_options(name, kResidual, start, options, usual_steps);
  Solution<decltype(std::declval<Method>().start())> found;
  const Tensor x = implicit_solution(
      equation, start, Krylov::gmres, options.on_failure, [&](const Tensor& first) {
        found = iterate(Method{f, first, Tolerance(name, options, first.dtype())}, driving);
        return Method::progress(found.x).x;
      });
  return {x, found.steps, found.ok, found.status};
}

}  // namespace

Solution<Tensor> find_root(const VectorFunction& f, const Tensor& start, const Options& options) {
  return find<Newton>("solve::root", f, f, start, options, 1000);
}

Solution<Tensor> find_fixed_point(const VectorFunction& f, const Tensor& start,
                                  const Options& options) {
  return find<Repetition>(
      "solve::fixed_point", f, [&](const Tensor& x) { return f(x) - x; }, start, options, 100'000);
}

}  // namespace tendril::solve::detail
