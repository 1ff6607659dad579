// Each call of the solver's `step` takes at most one step of the ODE, and writes at most one
// result. One flat loop keeps a derivative cheap, however the times fall among the steps.

#include <cmath>
#include <sstream>

#include "ode_stepper.hpp"

namespace tendril::solve::detail {
namespace {

constexpr std::string_view kOp = "solve::ode";

class OdeSolver {
 public:
  struct State {
    Front front;
    Tensor ys;
    /// How many rows of that are written.
    Tensor count;
  };

  OdeSolver(const Stepper& stepper, const Tensor& y0, std::int64_t max_steps)
      : stepper_(stepper), y0_(y0), max_steps_(max_steps) {}

  State start() const {
    return {stepper_.start(y0_), zeros({stepper_.times().size(), y0_.size()}, y0_.dtype()),
            zeros({}, int64)};
  }

  State step(State state) const {
    const Tensor time = stepper_.times()[state.count];
    const Tensor was_reached = time <= state.front.t;
    Front front = cond(
        was_reached, [&] { return state.front; }, [&] { return stepper_.advance(state.front); });
    // Until its time is reached, a row is written over again and again.
    const Tensor is_reached = time <= front.t;
    const Tensor s = where(is_reached, (time - front.last_start) / front.last_span, 0);
    Tensor ys = std::move(state.ys).at(state.count).set(front.inside.at(s.astype(y0_.dtype())));
    return {std::move(front), std::move(ys), state.count + is_reached};
  }

  Progress progress(const State& state) const {
    const Front& front = state.front;
    const std::int64_t size = stepper_.times().size();
    const Tensor is_writing =
        (state.count < size) & (stepper_.times()[minimum(state.count, size - 1)] <= front.t);
    // A step is complete once the rows that it has reached are written.
    const Tensor steps = maximum(front.steps - is_writing.astype(int64), 0);
    Tensor status = end_if(front.status, (state.count == size) | (front.found_event & ~is_writing),
                           Status::converged);
    status = end_if(status, (steps >= max_steps_) & (4 * front.stiff_steps > steps), Status::stiff);
    return {status, steps, stepper_.sign() * front.t, front.state.y};
  }

 private:
  const Stepper& stepper_;
  const Tensor& y0_;
  std::int64_t max_steps_;
};

Tensor in_time_dtype(const Tensor& times, DType least) {
  if (times.ndim() != 1 || times.size() == 0) {
    std::ostringstream text;
    text << kOp << ": the times have shape " << times.shape()
         << "; give a 1-D tensor that begins with the time of the first state";
    throw ShapeError(text.str());
  }
  return times.astype(working_dtype({times}, least));
}

}  // namespace

Tensor first_time(const Tensor& times, DType least) { return in_time_dtype(times, least)[0]; }

Path<Tensor> integrate(const Field& f, const Tensor& y0, const Tensor& given_times,
                       const Field& event, const OdeOptions& options) {
  const DefaultDevice device(y0.device());
  if (!(options.fixed_step.value_or(1) > 0) || !(options.longest_step > 0)) {
    throw ValueError(
        "solve::ode: fixed_step and longest_step must be above 0, also when the times fall");
  }
  const Tensor times = in_time_dtype(given_times, y0.dtype());
  const Options general{options.rtol, options.atol, options.max_steps, options.on_failure,
                        options.watch};
  const Tolerance tolerance(kOp, general, y0.dtype(), {.wide = 1e-6, .narrow = 1e-5});
  DriverOptions driving = driver_options(kOp, "the time", y0, general, options.max_steps);
  driving.eager_calls = eager_calls_for(y0.size() * (options.method == Ode::stiff ? y0.size() : 1));
  driving.max_calls = std::min(options.max_steps, INT64_MAX / 2) + times.size();

  const auto run = [&](const std::optional<Probe>& probe) -> Path<Tensor> {
    const Stepper stepper(f, event, probe, times, options, tolerance);
    const auto [last, steps, ok, status] =
        iterate(OdeSolver(stepper, y0, options.max_steps), driving);
    const auto [t, y] = stepper.end_of(last.front);
    const Tensor is_reached = (arange(times.size()) < last.count) & (stepper.times() <= t);
    return {where(expand_dims(is_reached, 1), last.ys, NAN),
            steps,
            ok,
            status,
            stepper.sign() * t,
            y,
            last.front.found_event};
  };
  if (options.fixed_step) {
    return run({});
  }
  const std::tuple inputs(y0, times, f(times[0], y0));
  const auto probed = [&] {
    return run(probe_of(f, times[0], y0, may_be_differentiated(inputs, 2)));
  };
  return cond(may_be_differentiated(inputs), probed, [&] { return run({}); });
}

}  // namespace tendril::solve::detail
