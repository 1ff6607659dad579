// Algorithms 3.5 and 3.6 of Nocedal and Wright's Numerical Optimization, as one loop.

#include "line_search.hpp"

#include <cmath>

#include "tolerance.hpp"

namespace tendril::solve::detail {
namespace {

/// The two constants of the Wolfe conditions.
constexpr double kDecrease = 1e-4;
constexpr double kCurvature = 0.9;
constexpr int kMostTrials = 100;

/// The function along the line.
struct Sample {
  Tensor length;
  Tensor value;
  Tensor slope;
};

Sample either(const Tensor& condition, const Sample& a, const Sample& b) {
  return {where(condition, a.length, b.length), where(condition, a.value, b.value),
          where(condition, a.slope, b.slope)};
}

/// A minimum lies between `low`, which is the best so far, and `high`, which may be at infinity.
struct Interval {
  Sample low;
  Sample high;
  Evaluation best;
  Tensor is_flat;
  Tensor is_done;
  Tensor trials;
};

/// The minimum of the cubic through both ends, kept away from them.
Tensor next_length(const Sample& low, const Sample& high) {
  const Tensor width = where(isfinite(high.length), high.length - low.length, 1);
  const Tensor a = low.slope * width;
  const Tensor b = high.slope * width;
  const Tensor bend = a + b - 3 * (high.value - low.value);
  const Tensor root = sqrt(maximum(square(bend) - a * b, 0));
  const Tensor divisor = b - a + 2 * root;
  const Tensor share = 1 - (b + root - bend) / where(divisor == 0, 1, divisor);
  return where(isfinite(high.length),
               low.length + where(isfinite(share), clip(share, 0.1, 0.9), 0.1) * width,
               4 * low.length);
}

}  // namespace

Evaluation evaluate(const VectorFunction& f, const Tensor& x) {
  auto [value, gradient] = value_and_grad(f)(x);
  return {x, std::move(value), std::move(gradient)};
}

Search search_line(const VectorFunction& f, const Box& box, const Evaluation& from,
                   const Tensor& direction, const Tensor& resolution, const Tensor& highest) {
  const Sample origin{zeros_like(from.value), from.value, dot(from.gradient, direction)};
  const Tensor reach = largest(direction);
  const Tensor size = largest(from.x);
  const auto is_collapsed = [&](const Interval& s) {
    return abs(s.high.length - s.low.length) * reach <= resolution;
  };

  const auto narrowed = [&](const Interval& s, const Tensor& length) {
    const Tensor straight = from.x + length * direction;
    const Evaluation at = evaluate(f, box.nearest_inside(straight));
    const Sample trial{length, at.value,
                       dot(at.gradient, box.where_free(direction, at.x, direction))};
    // Close to a minimum, rounding and noise hide the decrease, and only the slope can tell.
    const Tensor noise = where(length * reach <= 1e-4 * size, 1e-6 * highest,
                               100 * epsilon_of(size.dtype()) * abs(from.value));
    const Tensor promised = from.value + kDecrease * dot(from.gradient, at.x - from.x);
    const Tensor is_good = isfinite(trial.value + trial.slope) &
                           (trial.value <= minimum(promised, s.low.value) + noise);
    const Tensor is_flat = is_good & (abs(trial.slope) <= -kCurvature * origin.slope);
    const Tensor has_passed = (trial.slope > 0) == (s.high.length > s.low.length);
    // The slope jumps where an element meets its bound, so there may be no flat point.
    const Tensor is_bent = is_good & any(at.x != straight);
    Interval next{either(is_good, trial, s.low),
                  either(is_good, either(has_passed, s.low, s.high), trial),
                  tree::map([&](const Tensor& a, const Tensor& b) { return where(is_good, a, b); },
                            at, s.best),
                  is_flat,
                  {},
                  s.trials + 1};
    next.is_done = is_flat | is_bent | is_collapsed(next) | (next.trials >= kMostTrials);
    return next;
  };
  const Tensor no = zeros({}, bool_);
  const Interval first{origin, {number_like(size, INFINITY), origin.value, origin.slope},
                       from,   no,
                       no,     zeros({}, int64)};
  const Interval last =
      while_loop([](const Interval& s) { return ~s.is_done; },
                 [&](const Interval& s) {
                   return narrowed(s, where(s.trials == 0, 1, next_length(s.low, s.high)));
                 },
                 first);
  const Tensor has_met_nan = ~isfinite(last.high.value + last.high.slope);
  const Tensor is_pinned =
      is_collapsed(last) & ~has_met_nan & (sign(last.low.slope) != sign(last.high.slope));
  return {last.best, last.is_flat | is_pinned, has_met_nan};
}

}  // namespace tendril::solve::detail
