#include "ode_stepper.hpp"

#include <cmath>

#include <tendril/solve/root.hpp>

namespace tendril::solve::detail {
namespace {

/// The next step is between these multiples of the last.
constexpr double kLeastGrowth = 0.2;
constexpr double kMostGrowth = 10;
/// A step stretches so much to reach a stop, so that rounding leaves no sliver before it.
constexpr double kStretch = 1.0001;

Controlled controlled(const Tensor& y) { return {y, largest(stop_gradient(y))}; }

Controlled moved_if(const Tensor& accepted, const Controlled& before, const Tensor& y) {
  const Tensor next = where(accepted, y, before.y);
  return {next, maximum(before.peak, largest(stop_gradient(next)))};
}

/// Whether `holds` is true of each element and the next.
template <class Comparison>
Tensor all_pairs(const Tensor& x, Comparison holds) {
  return all(holds(x[slice(0, -1)], x[slice(1, none)]));
}

}  // namespace

Stepper::Stepper(const Field& f, const Field& event, const std::optional<Probe>& probe,
                 const Tensor& times, const OdeOptions& options, const Tolerance& tolerance)
    : f_(f),
      event_(event),
      probe_(probe),
      options_(options),
      method_(method_of(options.method)),
      tolerance_(tolerance),
      sign_(where(times[-1] < times[0], -1, 1).astype(times.dtype())),
      times_(sign_ * times) {
  if (options.jumps && options.jumps->size() > 0) {
    const Tensor given = flatten(options.jumps->astype(times.dtype()));
    const Tensor never = full({1}, INFINITY, times.dtype());
    jumps_ = concat({-never, where(sign_ > 0, given, -flip(given)), never});
  }
}

Field Stepper::in_segment(const Field& f, const Tensor& segment) const {
  return [this, &f, segment](Tensor t, const Tensor& y) {
    if (jumps_) {
      const Tensor jumps = stop_gradient(*jumps_);
      const Tensor first = minimum(nextafter(jumps[segment], INFINITY), times_[-1]);
      t = t + stop_gradient(clip(t, first, nextafter(jumps[segment + 1], -INFINITY)) - t);
    }
    return sign_.astype(y.dtype()) * f(sign_ * t, y);
  };
}

Tensor Stepper::condition_at(const Tensor& t, const Tensor& y) const {
  if (!event_) {
    return number_like(t, 0);
  }
  const Tensor value = event_(sign_ * t, y);
  if (value.size() != 1 || !is_floating(value.dtype())) {
    throw ShapeError(
        "solve::ode: an event's condition must give one floating number, which passes through 0 at "
        "the event");
  }
  return reshape(value, {}).astype(t.dtype());
}

/// Hairer, Nørsett and Wanner's guess (section II.4), from the sizes of y and of two derivatives.
Tensor Stepper::first_length(const Field& f, const Controlled& state, const Tensor& slope) const {
  const Tensor allowed = tolerance_.around(state.y, state.peak);
  const auto size_of = [&](const Tensor& x) {
    return largest(where(allowed > 0, x / allowed, 0)).astype(times_.dtype());
  };
  const Tensor span = times_[-1] - times_[0];
  const Tensor value = size_of(state.y);
  const Tensor speed = size_of(slope);
  const Tensor is_at_rest = (value < 1e-5) | (speed < 1e-5);
  const Tensor trial =
      minimum(where(is_at_rest, 1e-6 * span, 0.01 * value / where(is_at_rest, 1, speed)), span / 2);
  const Tensor ahead = f(times_[0] + trial, state.y + trial.astype(slope.dtype()) * slope);
  const Tensor change = maximum(speed, size_of(ahead - slope) / where(trial > 0, trial, 1));
  const Tensor guess = minimum(100 * trial, pow(0.01 / change, 1.0 / method_.order));
  return maximum(where(guess > 0, guess, trial), 100 * epsilon_of(span.dtype()) * abs(times_[0]));
}

Front Stepper::start(const Tensor& y0) const {
  const Tensor t = times_[0];
  const Tensor count = zeros({}, int64);
  const Tensor no = zeros({}, bool_);
  const Tensor segment = jumps_ ? clip(sum(*jumps_ <= t) - 1, 0, jumps_->size() - 2) : count;
  const Field f = in_segment(f_, segment);
  const Controlled state = controlled(y0);
  const Tensor slope = f(t, y0);
  const Tensor condition = stop_gradient(condition_at(t, y0));

  Tensor status = end_if(running(), ~(all_pairs(times_, less_equal) & all_finite(times_)),
                         Status::unsorted_times);
  if (jumps_) {
    status = end_if(status, ~all_pairs(*jumps_, less), Status::unsorted_jumps);
  }
  status = end_if(status, ~(all_finite(y0) & all_finite(slope)) | isnan(condition),
                  Status::not_finite_at_start);
  const Tensor flat = zeros_like(y0);
  return {.t = t,
          .state = state,
          .slope = slope,
          .h = options_.fixed_step ? number_like(t, *options_.fixed_step)
                                   : stop_gradient(first_length(f, state, slope)),
          .was_rejected = no,
          .last_start = t,
          .last_span = number_like(t, 1),
          .inside = {{y0, slope, flat, flat, flat}},
          .segment = segment,
          .condition = condition,
          .found_event = no,
          .steps = count,
          .stiff_steps = count,
          .status = status,
          .probe = probe_ ? std::optional(controlled(direction_of(y0, 0))) : std::nullopt};
}

Tensor Stepper::error_ratio(const Controlled& before, const Tensor& y, const Tensor& error) const {
  const Tensor allowed = tolerance_.around(maximum(abs(before.y), abs(y)), before.peak);
  return sum(square(error / where(allowed == 0, 1, allowed))) *
         (1.0 / static_cast<double>(y.size()));
}

std::pair<Tensor, Tensor> Stepper::attempt_probe(const Probe& probe, const Front& front,
                                                 const Controlled& tangent,
                                                 const Tensor& end) const {
  const auto [t, to, y] =
      stop_gradient(std::tuple(front.t, end, away_from_zero(front.state.y, probe.offset)));
  const auto step = [&, &t = t, &to = to](const Tensor& amount, const Tensor& from) {
    const Field moved = [&](const Tensor& at, const Tensor& state) {
      return probe.moved(amount, at, state);
    };
    const Field f = in_segment(moved, front.segment);
    const Attempt attempt = method_.attempt(f, t, to, from, f(t, from));
    return std::pair(attempt.y, attempt.error);
  };
  const auto [next, error] =
      stop_gradient(jvp(step, number_like(y, 0), y, number_like(y, 1), tangent.y).second);
  const Tensor is_usable = isfinite(next) & isfinite(error);
  const Tensor kept = where(is_usable, next, 0);
  return {kept, error_ratio(tangent, kept, where(is_usable, error, 0))};
}

Front Stepper::advance(Front front) const {
  const Tensor stop = jumps_ ? where((*jumps_)[front.segment + 1] < times_[-1],
                                     (*jumps_)[front.segment + 1], times_[-1])
                             : times_[-1];
  const Tensor h =
      std::isfinite(options_.longest_step) ? minimum(front.h, options_.longest_step) : front.h;
  const Tensor arrives = front.t + kStretch * h >= stop;
  const Tensor end = where(arrives, stop, front.t + h);
  const Attempt attempt =
      method_.attempt(in_segment(f_, front.segment), front.t, end, front.state.y, front.slope);
  const Tensor condition = stop_gradient(condition_at(end, attempt.y));
  const Tensor is_finite = all_finite(attempt.y) & all_finite(attempt.slope) & ~isnan(condition);
  front.last_start = front.t;
  front.last_span = end - front.t;
  front.inside = attempt.inside;

  Tensor accepted = is_finite;
  if (options_.fixed_step) {
    front.status = end_if(front.status, ~is_finite, Status::not_finite);
  } else {
    Tensor ratio = stop_gradient(error_ratio(front.state, attempt.y, attempt.error));
    const std::optional tried =
        probe_ && front.probe ? std::optional(attempt_probe(*probe_, front, *front.probe, end))
                              : std::nullopt;
    ratio = tried ? maximum(ratio, tried->second) : ratio;
    accepted = is_finite & (ratio <= 1);
    if (tried && front.probe) {
      front.probe = moved_if(accepted, *front.probe, tried->first);
    }
    // The next step waits for this, which needs few digits.
    const Tensor ideal = exp(-0.5 / method_.order * log(ratio.astype(float32)));
    const Tensor growth = clip(0.9 * ideal, kLeastGrowth, kMostGrowth);
    const Tensor chosen =
        stop_gradient(front.last_span) *
        where(is_finite & ~isnan(ratio), minimum(growth, where(front.was_rejected, 1, growth)),
              kLeastGrowth);
    front.h = where(accepted & arrives, maximum(chosen, h), chosen);
  }
  front.t = where(accepted, end, front.t);
  const Tensor underflows = (front.t < times_[-1]) & (front.t + front.h / 4 <= front.t);
  front.status = end_if(front.status, underflows & ~is_finite, Status::not_finite);
  front.status = end_if(front.status, underflows, Status::step_underflow);
  front.state = moved_if(accepted, front.state, attempt.y);
  front.slope = where(accepted, attempt.slope, front.slope);
  front.was_rejected = ~accepted;
  front.steps = front.steps + 1;
  front.stiff_steps = front.stiff_steps + attempt.is_stiff;
  if (event_) {
    front.found_event = accepted & (front.condition != 0) &
                        (tendril::sign(condition) != tendril::sign(front.condition));
    front.condition = where(accepted, condition, front.condition);
  }
  if (jumps_) {
    const Tensor has_jumped = accepted & arrives & (stop < times_[-1]);
    front.segment = front.segment + has_jumped;
    front.slope = cond(
        has_jumped, [&] { return in_segment(f_, front.segment)(front.t, front.state.y); },
        [&] { return front.slope; });
  }
  return front;
}

std::pair<Tensor, Tensor> Stepper::end_of(const Front& front) const {
  const auto at_front = [&] { return std::pair(front.t, front.state.y); };
  if (!event_) {
    return at_front();
  }
  const auto inside = [&](const Tensor& s) {
    return std::pair(front.t - (1 - s) * front.last_span,
                     front.inside.at(s.astype(front.slope.dtype())));
  };
  const auto at_event = [&] {
    const auto condition = [&](const Tensor& s) {
      return std::apply([&](const Tensor& t, const Tensor& y) { return condition_at(t, y); },
                        inside(s));
    };
    const Solution<Tensor> found =
        root(condition, bracket(number_like(front.t, 0), 1), {.on_failure = report});
    // The interpolant may round to the other side of an event that lies at the very end.
    return inside(where(found.status == Status::no_sign_change, 1, found.x));
  };
  return cond(front.found_event, at_event, at_front);
}

}  // namespace tendril::solve::detail
