#include <algorithm>
#include <cmath>

#include <tendril/solve/least_squares.hpp>

#include "gauss_newton.hpp"
#include "tolerance.hpp"

namespace tendril::solve::detail {
namespace {

using linalg::vector_norm;

constexpr std::string_view kOp = "solve::least_squares";
constexpr std::int64_t kMostDenseParameters = 1000;
constexpr std::int64_t kMostDenseElements = 1 << 25;

/// A cautious first step keeps a poor start from jumping to a plateau. Good steps soon undo it.
constexpr double kFirstDamping = 10;
constexpr double kFastestFall = 0.1;
/// The longest bend, as a share of the step.
constexpr double kMostBend = 0.3;
/// What each step keeps of a parameter's scale, so that a far start does not slow it for ever.
/// A step that needs more than the first damping keeps all of it.
constexpr double kScaleKept = 0.5;

/// Residuals whose squares are the losses of `r`.
Tensor robust(const Tensor& r, Loss loss, double scale) {
  const auto z = [&] { return square(r / scale); };
  switch (loss) {
    case Loss::huber: {
      const Tensor is_far = abs(r) > scale;
      return where(is_far, sign(r) * sqrt(scale * (2 * where(is_far, abs(r), scale) - scale)), r);
    }
    case Loss::soft_l1:
      return r * sqrt(2 / (1 + sqrt(1 + z())));
    case Loss::cauchy: {
      const Tensor is_tiny = z() < 1e-5;
      const Tensor large = where(is_tiny, 1, z());
      return r * sqrt(where(is_tiny, 1 - z() / 2 + square(z()) / 3, log1p(large) / large));
    }
    case Loss::squares:
      break;
  }
  return r;
}

/// The damping follows Nielsen, "Damping parameter in Marquardt's method" (1999).
struct LevenbergMarquardt {
  struct State {
    Tensor x;
    Tensor r;
    Tensor scale;
    Tensor damping;
    /// What the model promised for the last step.
    Tensor gain;
    /// Whether the least damping has been tried from this point.
    Tensor has_tried_all;
    Tensor peak;
    Tensor steps;
    Tensor status;
  };

  struct Trial {
    Tensor x;
    Tensor r;
    Tensor gain;
    /// For the next trial, and what a failure of that would multiply it by.
    Tensor damping;
    Tensor growth;
    Tensor is_accepted;
    Tensor is_short;
  };

  /// With less, rounding errors would drive the step along directions that the data leave open.
  double least_damping() const { return first.dtype() == float64 ? 1e-18 : 1e-10; }

  /// A gain below this share of the cost may be lost in the noise of the residuals.
  double noise() const { return std::sqrt(epsilon_of(first.dtype())); }

  State start() const {
    const Tensor x = box.nearest_inside(first);
    const Tensor r = residuals(x);
    const Tensor status =
        end_if(box.first_status(), ~(all_finite(x) & all_finite(r)), Status::not_finite_at_start);
    return {x,
            r,
            zeros_like(x),
            number_like(x, kFirstDamping),
            number_like(x, 1),
            zeros({}, bool_),
            largest(x),
            zeros({}, int64),
            status};
  }

  /// The share of |r|² that goes if `change` is added to the residuals.
  static Tensor gain_of(const State& s, const Tensor& change) {
    const Tensor norm = vector_norm(s.r);
    const Tensor unit = where(norm > 0, 1 / norm, 0);
    return -dot(change * unit, (2 * s.r + change) * unit);
  }

  Trial attempt(const State& s, const LinearModel& model, const Trial& last) const {
    const auto [step, for_other] = model.damped(last.damping);
    const Tensor wanted = where(all_finite(step), step, 0);
    const Tensor straight = box.nearest_inside(s.x + wanted);
    const Tensor change = model.change_of(straight - s.x);
    const Tensor gain = gain_of(s, change);
    // What the model has missed bends the step along a curved valley. A sharp bend shows that the
    // step is too long, even if it lowers the cost.
    const Tensor bend = for_other(residuals(straight) - s.r - change);
    const Tensor is_gentle =
        vector_norm(model.scale * bend) <= kMostBend * vector_norm(model.scale * wanted);
    const Tensor x = box.nearest_inside(straight + where(is_gentle, bend, 0));
    const Tensor r = residuals(x);
    const Tensor actual = gain_of(s, r - s.r);
    const Tensor is_better = (is_gentle | (gain < noise())) & (gain > 0) & (actual > 1e-3 * gain);
    // In the noise, steps that keep shrinking show that they converge.
    const Tensor is_in_noise =
        (gain > 0) & (gain < minimum(0.9 * s.gain, noise())) & (actual > -noise());
    const Tensor surprise =
        where(is_in_noise | ~is_better, 1, 2 * actual / where(is_better, gain, 1) - 1);
    const Tensor is_accepted = is_better | is_in_noise;
    const Tensor factor =
        where(is_accepted, maximum(1 - surprise * square(surprise), kFastestFall), last.growth);
    return {x,
            r,
            gain,
            maximum(last.damping * factor, least_damping()),
            2 * last.growth,
            is_accepted,
            tolerance.covers(wanted, s.x, s.peak)};
  }

  /// Whether the undamped step is within the tolerance, and whether it is as good as noise allows.
  std::pair<Tensor, Tensor> judge(const State& s, const LinearModel& model) const {
    const Tensor step = model.damped(number_like(s.x, least_damping())).step;
    const Tensor is_finite = all_finite(step);
    const Tensor is_near =
        tolerance.excuses(step, s.x, s.peak) |
        (gain_of(s, model.change_of(step)) <=
         (tolerance.slack() > 1 ? noise() : tolerance.rtol() * tolerance.rtol()));
    return {is_finite & tolerance.covers(step, s.x, s.peak), is_finite & is_near};
  }

  /// Whether a short step downhill promises next to nothing. Only this can tell at
  /// a minimum where J is singular, since the undamped step is long there.
  Tensor is_level(const State& s, const LinearModel& model) const {
    const Tensor step = model.damped(number_like(s.x, 1)).step;
    return gain_of(s, model.change_of(step)) <= std::pow(tolerance.slack() * tolerance.rtol(), 2);
  }

  State step(const State& s) const {
    const LinearModel model =
        model_at({residuals, box, s.x, s.r,
                  where(s.damping <= kFirstDamping, kScaleKept * s.scale, s.scale)});
    const Tensor no = zeros({}, bool_);
    const Trial last =
        while_loop([](const Trial& trial) { return ~(trial.is_accepted | trial.is_short); },
                   [&](const Trial& trial) { return attempt(s, model, trial); },
                   Trial{s.x, s.r, s.gain, s.damping, number_like(s.x, 2), no, no});
    const auto [is_within, is_near] =
        cond(last.is_short, [&] { return judge(s, model); }, [&] { return std::pair(no, no); });
    const Tensor& moves = last.is_accepted;
    const Tensor is_stuck = ~moves & s.has_tried_all;
    Tensor status =
        end_if(s.status, ~model.is_finite & (s.steps == 0), Status::not_finite_at_start);
    status = end_if(status, ~model.is_finite, Status::not_finite);
    status = end_if(status, is_within | (~moves & is_near), Status::converged);
    status = end_if(status, is_stuck & ~all_finite(last.r), Status::not_finite);
    status =
        end_if(status,
               cond(
                   is_stuck, [&] { return is_level(s, model); }, [] { return zeros({}, bool_); }),
               Status::converged);
    const Tensor x = where(moves, last.x, s.x);
    return {x,
            where(moves, last.r, s.r),
            model.scale,
            where(moves, last.damping, least_damping()),
            where(moves, last.gain, s.gain),
            ~moves,
            maximum(s.peak, largest(x)),
            s.steps + 1,
            end_if(status, is_stuck, Status::stalled)};
  }

  static Progress progress(const State& s) {
    return {s.status, s.steps, sum(square(s.r)) / 2, s.x};
  }

  const VectorFunction& residuals;
  const Box& box;
  const Tensor& first;
  Tolerance tolerance;
  LinearModel (*model_at)(const Expansion& at);
};

/// See `Fit::factor`.
Tensor factor_at(const VectorFunction& residuals, const Tensor& x, const Tensor& is_held,
                 std::int64_t count) {
  const Tensor columns =
      where(expand_dims(is_held, 1), 0, transposed_jacobian(residuals, x, count));
  const Tensor norms = stop_gradient(vector_norm(columns, 1));
  const Tensor scale = where(norms > 0, norms, 1);
  const Tensor held = diag(is_held);
  const Tensor triangle =
      triangle_of(concat({columns / expand_dims(scale, 1), held.astype(x.dtype())}, 1), x.size());
  return where(held, INFINITY, triangle * scale);
}

}  // namespace

Tensor covariance_of(const Tensor& factor, const Tensor& variance) {
  if (factor.size() == 0) {
    throw ValueError(
        "solve::least_squares: a matrix-free fit has no covariance; pass {.matrix_free = false}");
  }
  const Tensor is_held = isinf(factor);
  const Tensor inverse = linalg::solve_triangular(
      where(is_held, 1, factor), eye(factor.shape()[-1], factor.dtype()), {.lower = false});
  const Tensor free = where(is_held, 0, inverse);
  return expand_dims(expand_dims(variance, -1), -1) * matmul(free, swapaxes(free, -1, -2));
}

Fit<Tensor> fit_vector(const VectorFunction& plain, const Tensor& start,
                       const std::optional<Bounds<Tensor, Tensor>>& bounds,
                       const FitOptions& options) {
  const DefaultDevice device(start.device());
  if (options.loss_scale <= 0 || !std::isfinite(options.loss_scale)) {
    throw ValueError("solve::least_squares: loss_scale must be finite and above 0");
  }
  const Options general{options.rtol, options.atol, options.max_steps, options.on_failure,
                        options.watch};
  const DriverOptions driving = driver_options(kOp, "the cost", start, general, 10'000);
  const Box box(bounds);
  const VectorFunction residuals = [&](const Tensor& x) {
    return robust(plain(x), options.loss, options.loss_scale);
  };
  const VectorFunction cost = [&](const Tensor& x) { return sum(square(residuals(x))) / 2; };

  std::int64_t count = 0;
  bool is_matrix_free = false;
  Solution<LevenbergMarquardt::State> found;
  const Tensor x = box.stationary_point(cost, start, options.on_failure, [&](const Tensor& first) {
    count = plain(box.nearest_inside(first)).size();
    if (count == 0) {
      throw ShapeError("solve::least_squares: the function gives no residuals");
    }
    is_matrix_free = options.matrix_free.value_or(first.size() > kMostDenseParameters ||
                                                  count > kMostDenseElements / first.size());
    found =
        iterate(LevenbergMarquardt{residuals, box, first, Tolerance(kOp, general, first.dtype()),
                                   is_matrix_free ? matrix_free_model : dense_model},
                driving);
    return found.x.x;
  });
  const Tensor is_held = box.touches(x);
  const Tensor least = cost(x);
  const Tensor freedom = (count - sum(~is_held)).astype(x.dtype());
  return {x,
          least,
          found.steps,
          found.ok,
          found.status,
          where(freedom > 0, 2 * least / maximum(freedom, 1), NAN),
          is_matrix_free ? zeros({0, 0}, x.dtype()) : factor_at(residuals, x, is_held, count)};
}

}  // namespace tendril::solve::detail
