// Chandrupatla, "A new hybrid quadratic/bisection algorithm for finding the zero of a nonlinear
// function without using derivatives" (1997).

#include <tendril/solve/root.hpp>

#include "implicit.hpp"
#include "tolerance.hpp"

namespace tendril::solve {
namespace {

using namespace detail;

constexpr std::string_view kOp = "solve::root";

struct Point {
  Tensor x;
  Tensor f;
};

Point either(const Tensor& condition, const Point& a, const Point& b) {
  return {where(condition, a.x, b.x), where(condition, a.f, b.f)};
}

struct Chandrupatla {
  /// The root is between `newest` and `other`. `dropped` is the end that they last replaced.
  struct State {
    Point newest;
    Point other;
    Point dropped;
    /// How much the function changed across the bracket when that was still wide.
    Tensor wide_gap;
    /// A change that rounding could explain.
    Tensor noise;
    Tensor steps;
    Tensor status;
  };

  static Point best_of(const State& s) {
    return either(abs(s.newest.f) < abs(s.other.f), s.newest, s.other);
  }

  State start() const {
    const Point a{ends[0], f(ends[0])};
    const Point b{ends[1], f(ends[1])};
    Tensor status =
        end_if(running(), isnan(a.f) | isnan(b.f) | ~all_finite(ends), Status::not_finite_at_start);
    status = end_if(status, (a.f == 0) | (b.f == 0), Status::converged);
    status = end_if(status, sign(a.f) == sign(b.f), Status::no_sign_change);
    return {a,
            b,
            a,
            abs(a.f - b.f),
            std::sqrt(epsilon_of(ends.dtype())) * minimum(abs(a.f), abs(b.f)),
            zeros({}, int64),
            status};
  }

  /// How far to go from `newest` to `other`: by inverse quadratic interpolation where that is safe.
  static Tensor share_of(const State& s) {
    const auto& [a, b, c] = std::tie(s.newest, s.other, s.dropped);
    const Tensor position = (a.x - b.x) / (c.x - b.x);
    const Tensor height = (a.f - b.f) / (c.f - b.f);
    const Tensor is_safe = (square(height) < position) & (square(1 - height) < 1 - position);
    const Tensor gap = where(is_safe, c.f - a.f, 1);
    return where(is_safe,
                 a.f / (b.f - a.f) * c.f / (b.f - c.f) +
                     (c.x - a.x) / (b.x - a.x) * a.f / gap * b.f / (c.f - b.f),
                 0.5);
  }

  Tensor allowed_at(const State& s) const {
    // The tolerance is relative, however close to 0 the root is.
    return tolerance.around(best_of(s).x,
                            number_like(ends, 1e12 * finfo(ends.dtype()).smallest_normal));
  }

  State step(const State& s) const {
    const Tensor width = s.other.x - s.newest.x;
    const Tensor margin = minimum(allowed_at(s) / abs(2 * width), 0.5);
    const Tensor x = s.newest.x + clip(share_of(s), margin, 1 - margin) * width;
    const Point point{x, f(x)};
    const Tensor keeps_other = sign(point.f) == sign(s.newest.f);
    State next{point,
               either(keeps_other, s.other, s.newest),
               either(keeps_other, s.newest, s.other),
               s.wide_gap,
               s.noise,
               s.steps + 1,
               end_if(s.status, isnan(point.f), Status::not_finite)};
    // Around a root the gap shrinks with the bracket, though perhaps only below the tolerance.
    const Tensor length = abs(next.other.x - x);
    const Tensor gap = abs(next.other.f - point.f);
    const Tensor has_shrunk = (gap < 0.75 * s.wide_gap) | (gap <= s.noise);
    const Tensor is_least = nextafter(x, next.other.x) == next.other.x;
    next.wide_gap = where(length > 1000 * allowed_at(next), gap, s.wide_gap);
    next.status = end_if(next.status,
                         (point.f == 0) | (((length <= allowed_at(next)) | is_least) & has_shrunk),
                         Status::converged);
    next.status = end_if(next.status, is_least, Status::discontinuous);
    return next;
  }

  static Progress progress(const State& s) {
    return {s.status, s.steps, abs(best_of(s).f), expand_dims(best_of(s).x, 0)};
  }

  const VectorFunction& f;
  const Tensor& ends;
  Tolerance tolerance;
};

}  // namespace

Bracket bracket(Operand one, Operand other) {
  const auto as_tensor = [](Operand end) {
    return end.is_tensor() ? end.tensor() : ones({}, float64) * end;
  };
  const Tensor ends = one.is_tensor() || other.is_tensor()
                          ? stack({one, other})
                          : stack({as_tensor(one), as_tensor(other)});
  if (ends.ndim() != 1) {
    throw ShapeError("solve::bracket: its ends must be scalars; use vmap for many brackets");
  }
  return Bracket(ends);
}

Solution<Tensor> root(const std::function<Tensor(const Tensor&)>& f, const Bracket& bracket,
                      const Options& options) {
  const DefaultDevice device(bracket.ends().device());
  const Space<Tensor> space(kOp, bracket.ends(), [&](const Tensor& ends) { return f(ends[0]); });
  const Tensor& ends = space.start();
  const VectorFunction scalar = [&](const Tensor& x) {
    const Tensor value = f(x);
    require_shape(kOp, "", x, value);
    return value.astype(x.dtype());
  };
  const DriverOptions driving = driver_options(kOp, "the residual", ends, options, 5000);
  const Tolerance tolerance(kOp, options, ends.dtype(), {.wide = 1e-15, .narrow = 5e-7});
  Solution<Chandrupatla::State> found;
  const Tensor x = implicit_solution(
      scalar, ends[0], Krylov::gmres, options.on_failure, [&](const Tensor& /*first*/) {
        found = iterate(Chandrupatla{scalar, ends, tolerance}, driving);
        return Chandrupatla::best_of(found.x).x;
      });
  return {x, found.steps, found.ok, found.status};
}

}  // namespace tendril::solve
