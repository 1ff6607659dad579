#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>

#include <tendril/solve/detail/vectors.hpp>

namespace tendril::solve {

/// The method of `ode`.
enum class Ode : std::uint8_t {
  nonstiff,  ///< Dormand and Prince's explicit method of order 5.
  stiff,     ///< Rodas, an L-stable Rosenbrock method of order 4.
};

struct OdeOptions {
  Ode method = Ode::nonstiff;
  /// The error of each step is held within `atol + rtol * abs(y)`. By default `rtol` is 1e-6, or
  /// 1e-5 in float32, and `atol` is a thousandth of that, or less if the state is smaller than 1.
  std::optional<double> rtol{};
  std::optional<double> atol{};
  /// Takes steps of this length, with no control of their error.
  std::optional<double> fixed_step{};
  /// Keeps a step from passing over something brief that its ends do not show.
  double longest_step = INFINITY;
  /// The times, in rising order, at which the function jumps. No step crosses one.
  std::optional<Tensor> jumps{};
  /// Rejected steps count too.
  std::int64_t max_steps = 100'000;
  OnFailure on_failure = OnFailure::raise;
  Watch watch{};
};

/// What `ode` returns.
template <class Y>
struct Path {
  /// Like the state, with a first axis along the times. It is NaN at times that were not reached.
  Y ys;
  Tensor steps;
  Tensor ok;
  Tensor status;
  /// Where the solver stopped: at the last time, at an event or at a failure.
  Tensor end_time;
  Y end;
  Tensor found_event;
};

/// What `until` returns.
template <class Condition>
struct Event {
  Condition condition;
};

/// Stops `ode` where the scalar `condition(t, y)` first reaches 0 after the start.
template <class Condition>
Event<Condition> until(Condition condition) {
  return {std::move(condition)};
}

namespace detail {

using Field = std::function<Tensor(const Tensor& t, const Tensor& y)>;

/// The first of `times`, as the function will see it. Throws ShapeError unless they are a 1-D
/// tensor that is not empty.
Tensor first_time(const Tensor& times, DType least);

/// `event` may be empty.
Path<Tensor> integrate(const Field& f, const Tensor& y0, const Tensor& times, const Field& event,
                       const OdeOptions& options);

template <class F, class Y, class Condition>
Path<Primal<Y>> integrate_tree(F& f, const Y& y0, const Tensor& times, const Condition& condition,
                               const OdeOptions& options) {
  const Space<Primal<Y>> space("solve::ode", y0, [&](const Primal<Y>& y) {
    return std::invoke(f, first_time(times, working_dtype(tree::leaves<Tensor>(y))), y);
  });
  Field event;
  if constexpr (!std::is_null_pointer_v<Condition>) {
    event = [&](const Tensor& t, const Tensor& y) {
      return std::invoke(condition, t, space.tree_of(y));
    };
  }
  const Path<Tensor> path = integrate(
      [&](const Tensor& t, const Tensor& y) {
        return space.vector_of(std::invoke(f, t, space.tree_of(y)));
      },
      space.start(), times, event, options);
  return {vmap([&](const Tensor& y) { return space.tree_of(y); })(path.ys),
          path.steps,
          path.ok,
          path.status,
          path.end_time,
          space.tree_of(path.end),
          path.found_event};
}

}  // namespace detail

/// The solution of dy/dt = `f(t, y)` that is `y0` at `times[0]`, at each of `times`. Those must
/// all rise or all fall, and may repeat. `f` is never called outside their range. Derivatives go
/// through the steps, but not through the choice of their lengths.
template <class F, tree::Tree Y>
[[nodiscard]] Path<detail::Primal<Y>> ode(F&& f, const Y& y0, const Tensor& times,
                                          const OdeOptions& options = {}) {
  return detail::integrate_tree(f, y0, times, nullptr, options);
}

/// The same up to an event, whose time and state have derivatives too.
template <class F, tree::Tree Y, class Condition>
[[nodiscard]] Path<detail::Primal<Y>> ode(F&& f, const Y& y0, const Tensor& times,
                                          const Event<Condition>& event,
                                          const OdeOptions& options = {}) {
  return detail::integrate_tree(f, y0, times, event.condition, options);
}

}  // namespace tendril::solve
