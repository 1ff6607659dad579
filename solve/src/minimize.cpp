#include <tendril/solve/minimize.hpp>

#include "line_search.hpp"
#include "tolerance.hpp"

namespace tendril::solve::detail {
namespace {

using linalg::vector_norm;

constexpr std::string_view kOp = "solve::minimize";
constexpr std::int64_t kMemory = 10;

/// The last steps and the changes of the gradient over them, as the rows of a ring.
struct History {
  /// The inverse Hessian that they imply, times `v`: the two loops of algorithm 7.4 in Nocedal and
  /// Wright's Numerical Optimization.
  Tensor times(const Tensor& v) const {
    const Tensor newest_first = (next + kMemory - 1 - arange(kMemory)) % kMemory;
    const auto take_out = [&](Tensor q, const Tensor& row) {
      const Tensor share = weights[row] * dot(steps[row], q);
      return std::pair(std::move(q) - share * changes[row], share);
    };
    const auto put_in = [&](Tensor q, const std::pair<Tensor, Tensor>& entry) {
      const auto& [row, share] = entry;
      const Tensor amount = share - weights[row] * dot(changes[row], q);
      return std::pair(std::move(q) + amount * steps[row], none);
    };
    const auto [rest, shares] = scan(take_out, v, newest_first);
    return scan(put_in, scale * rest, std::pair(newest_first, shares), {.reverse = true}).first;
  }

  /// A pair along which the function does not curve upwards gets no weight.
  History with(const Tensor& step, const Tensor& change) && {
    const Tensor curvature = dot(step, change);
    const Tensor norm = vector_norm(change);
    const Tensor is_convex =
        (curvature > epsilon_of(step.dtype()) * vector_norm(step) * norm) & isfinite(1 / curvature);
    const Tensor divisor = where(is_convex, norm, 1);
    return {std::move(steps).at(next).set(step), std::move(changes).at(next).set(change),
            std::move(weights).at(next).set(where(is_convex, 1 / curvature, 0)),
            where(is_convex, curvature / divisor / divisor, scale), (next + is_convex) % kMemory};
  }

  Tensor steps;
  Tensor changes;
  Tensor weights;
  /// The inverse Hessian in all other directions, or 0 if nothing is known yet.
  Tensor scale;
  Tensor next;
};

struct Lbfgs {
  struct State {
    Evaluation at;
    History history;
    /// The largest magnitudes so far of an element of x and of the value, and that of the first
    /// gradient.
    Tensor peak;
    Tensor highest;
    Tensor first_slope;
    /// How many steps in a row were within the tolerance, and ended at a minimum along their line.
    Tensor calm;
    Tensor steps;
    Tensor status;
  };

  Tensor free_gradient(const Evaluation& at) const {
    return box.where_free(at.gradient, at.x, -at.gradient);
  }

  State start() const {
    const Evaluation at = evaluate(f, box.nearest_inside(first));
    const Tensor slope = largest(free_gradient(at));
    const Tensor status = end_if(box.first_status(),
                                 ~(all_finite(at.x) & isfinite(at.value) & all_finite(at.gradient)),
                                 Status::not_finite_at_start);
    const Tensor count = zeros({}, int64);
    const Shape rows{kMemory, first.size()};
    const DType dtype = first.dtype();
    return {
        at,
        {zeros(rows, dtype), zeros(rows, dtype), zeros({kMemory}, dtype), zeros({}, dtype), count},
        largest(at.x),
        abs(at.value),
        slope,
        count,
        count,
        end_if(status, slope == 0, Status::converged)};
  }

  State step(State s) const {
    const Evaluation& at = s.at;
    const Tensor gradient = free_gradient(at);
    const Tensor is_informed = s.history.scale > 0;
    const auto downhill = [&] {
      return gradient / vector_norm(gradient) * maximum(1e-3 * largest(at.x), 1);
    };
    Tensor direction = -cond(is_informed, [&] { return s.history.times(gradient); }, downhill);
    direction = box.where_free(box.where_free(direction, at.x, -at.gradient), at.x, direction);

    const Tensor resolution = min(tolerance.around(at.x, s.peak));
    const auto [best, is_at_minimum, has_met_nan] =
        search_line(f, box, at, direction, resolution, s.highest);
    const Tensor step = best.x - at.x;
    const Tensor is_stuck = all(step == 0);
    const Tensor peak = maximum(s.peak, largest(best.x));
    const Tensor calm = where(is_at_minimum & tolerance.covers(step, best.x, peak), s.calm + 1, 0);

    // Short steps may also mean that the history has not yet found a flat direction. The gradient
    // would show that, unless it was small from the start.
    const Tensor slope = largest(free_gradient(best));
    const Tensor has_flattened = slope <= 100 * tolerance.rtol() * s.first_slope;
    const Tensor is_in_noise =
        is_stuck & is_informed & ~has_met_nan & tolerance.excuses(direction, at.x, peak);
    Tensor status =
        end_if(s.status, (slope == 0) | (calm >= where(has_flattened, 2, kMemory)) | is_in_noise,
               Status::converged);
    status = end_if(status, is_stuck & ~is_informed & (calm > 0), Status::converged);
    status = end_if(status, is_stuck & ~is_informed & has_met_nan, Status::not_finite);
    status = end_if(status, is_stuck & ~is_informed, Status::stalled);

    // After a search that failed, the next one goes straight downhill.
    s.history.weights = where(is_stuck, 0, s.history.weights);
    s.history.scale = where(is_stuck, 0, s.history.scale);
    const Tensor change = box.where_free(best.gradient - at.gradient, best.x, -best.gradient);
    return {best,          std::move(s.history).with(step, change),
            peak,          maximum(s.highest, abs(best.value)),
            s.first_slope, calm,
            s.steps + 1,   status};
  }

  static Progress progress(const State& s) { return {s.status, s.steps, s.at.value, s.at.x}; }

  const VectorFunction& f;
  const Box& box;
  const Tensor& first;
  Tolerance tolerance;
};

}  // namespace

Minimum<Tensor> minimize_vector(const VectorFunction& f, const Tensor& start,
                                const std::optional<Bounds<Tensor, Tensor>>& bounds,
                                const Options& options) {
  const DefaultDevice device(start.device());
  const VectorFunction scalar = [&](const Tensor& x) {
    const Tensor value = f(x);
    if (value.size() != 1) {
      throw ShapeError("solve::minimize: the function gives " + std::to_string(value.size()) +
                       " numbers; return one, or use least_squares for residuals");
    }
    return reshape(value, {});
  };
  const DriverOptions driving = driver_options(kOp, "the value", start, options, 20'000);
  const Box box(bounds);
  Solution<Lbfgs::State> found;
  const Tensor x =
      box.stationary_point(scalar, start, options.on_failure, [&](const Tensor& first) {
        found = iterate(Lbfgs{scalar, box, first, Tolerance(kOp, options, first.dtype())}, driving);
        return found.x.at.x;
      });
  return {x, scalar(x), found.steps, found.ok, found.status};
}

}  // namespace tendril::solve::detail
