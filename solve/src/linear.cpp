// Each step of these solvers is a cycle of iterations, after which the residual is computed afresh.
// The one that the iterations keep up drifts from it by rounding.

#include <algorithm>

#include "implicit.hpp"
#include "tolerance.hpp"

namespace tendril::solve::detail {
namespace {

using linalg::vector_norm;

constexpr std::int64_t kLongestCycle = 50;

/// A linear system, scaled so that the norm of `b` is 1 or 0.
struct System {
  struct Check {
    Tensor residual;
    Tensor norm;
    Tensor status;
  };

  /// With the true residual at `x`, whose norm was `before` at the last check.
  Check check(const Tensor& x, const Tensor& before) const {
    const Tensor residual = b - apply(x);
    const Tensor norm = vector_norm(residual);
    const Tensor is_stuck = norm > 0.999 * before;
    Tensor status = end_if(running(), ~isfinite(norm), Status::not_finite);
    status = end_if(status, norm <= where(is_stuck, slack * goal, goal), Status::converged);
    return {residual, norm, end_if(status, is_stuck, Status::stalled)};
  }

  Check first_check() const {
    const Tensor norm = vector_norm(b);
    const Tensor status = end_if(running(), ~isfinite(norm), Status::not_finite_at_start);
    return {b, norm, end_if(status, norm <= goal, Status::converged)};
  }

  Tensor preconditioned(const Tensor& v) const { return precondition ? precondition(v) : v; }

  const VectorFunction& apply;
  const VectorFunction& precondition;
  Tensor b;
  /// What `b` was divided by.
  Tensor scale;
  Tensor goal;
  double slack;
};

class ConjugateGradients {
 public:
  struct State {
    Tensor x;
    Tensor residual;
    /// Of the last true residual.
    Tensor norm;
    Tensor status;
    Tensor direction;
    /// The last residual times its preconditioned self, or 0 to start a cycle.
    Tensor product;
    Tensor steps;
  };

  explicit ConjugateGradients(const System& system) : system_(system) {}

  State start() const {
    const auto [residual, norm, status] = system_.first_check();
    return {zeros_like(residual), residual,        norm, status, zeros_like(residual),
            zeros_like(norm),     zeros({}, int64)};
  }

  State step(State s) const {
    const Tensor z = system_.preconditioned(s.residual);
    const Tensor product = dot(s.residual, z);
    s.direction = z + product / where(s.product == 0, INFINITY, s.product) * std::move(s.direction);
    const Tensor image = system_.apply(s.direction);
    const Tensor curvature = dot(s.direction, image);
    s.status = end_if(s.status, ~isfinite(curvature + product), Status::not_finite);
    s.status = end_if(s.status, (curvature <= 0) | (product <= 0), Status::not_positive_definite);
    const Tensor length = where(s.status == Status::running, product / curvature, 0);
    s.x = std::move(s.x) + length * s.direction;
    s.residual = std::move(s.residual) - length * image;
    const Tensor ends_cycle =
        (sum(square(s.residual)) <= square(system_.goal)) & (s.status == Status::running);
    auto [residual, norm, status] = cond(
        ends_cycle, [&] { return system_.check(s.x, s.norm); },
        [&] { return System::Check{s.residual, s.norm, s.status}; });
    return {std::move(s.x),         std::move(residual),           norm,       status,
            std::move(s.direction), where(ends_cycle, 0, product), s.steps + 1};
  }

  Progress progress(const State& s) const {
    return {s.status, s.steps, system_.scale * largest(s.residual), system_.scale * s.x};
  }

 private:
  const System& system_;
};

/// With the preconditioner on the right, so that it minimises the true residual.
class Gmres {
 public:
  struct State {
    Tensor x;
    System::Check check;
    Tensor steps;
  };

  Gmres(const System& system, std::int64_t max_steps)
      : system_(system), size_(std::min(system.b.size(), kLongestCycle)), max_steps_(max_steps) {}

  State start() const { return {zeros_like(system_.b), system_.first_check(), zeros({}, int64)}; }

  State step(State s) const {
    const DType dtype = s.x.dtype();
    const Arnoldi first{
        zeros({size_ + 1, s.x.size()}, dtype).at(0).set(s.check.residual / s.check.norm),
        eye(size_ + 1, dtype), eye(size_, size_ + 1, dtype), zeros({}, int64)};
    const auto goes_on = [&](const Arnoldi& a) {
      return (a.count < size_) & (s.steps + a.count < max_steps_) &
             (s.check.norm * abs(a.rotation(a.count, 0)) > system_.goal);
    };
    const Arnoldi last =
        while_loop(goes_on, [&](Arnoldi a) { return extended(std::move(a)); }, first);

    // Back substitution, by columns.
    const auto eliminate = [&](const Tensor& back, const Tensor& y) {
      const Tensor i = last.count - 1 - back;
      const Tensor pivot = last.columns(i, i);
      const Tensor value = y[i] / where(pivot == 0, INFINITY, pivot);
      return (y - value * last.columns[i] * (arange(size_ + 1) < i)).at(i).set(value);
    };
    const Tensor right =
        s.check.norm * last.rotation(slice(), 0) * (arange(size_ + 1) < last.count);
    const Tensor x = s.x + system_.preconditioned(
                               matmul(fori_loop(0, last.count, eliminate, right), last.basis));
    return {x, system_.check(x, s.check.norm), s.steps + last.count};
  }

  Progress progress(const State& s) const {
    return {s.check.status, s.steps, system_.scale * largest(s.check.residual),
            system_.scale * s.x};
  }

 private:
  /// With `count` steps done, `rotation` times the Hessenberg matrix is the triangle that has these
  /// `columns`. The rows of `basis` after number `count` are 0.
  struct Arnoldi {
    Tensor basis;
    Tensor rotation;
    Tensor columns;
    Tensor count;
  };

  Arnoldi extended(Arnoldi a) const {
    const Tensor j = a.count;
    Tensor w = system_.apply(system_.preconditioned(a.basis[j]));
    Tensor column = zeros({size_ + 1}, w.dtype());
    // Once would leave it far from orthogonal.
    for (int pass = 0; pass < 2; ++pass) {
      const Tensor parts = matmul(a.basis, w);
      w = std::move(w) - matmul(parts, a.basis);
      column = std::move(column) + parts;
    }
    const Tensor below = vector_norm(w);
    column = matmul(a.rotation, column);
    const Tensor length = hypot(column[j], below);
    const Tensor c = where(length > 0, column[j], 1) / where(length > 0, length, 1);
    const Tensor s = below / where(length > 0, length, 1);
    const Tensor upper = c * a.rotation[j] + s * a.rotation[j + 1];
    const Tensor lower = c * a.rotation[j + 1] - s * a.rotation[j];
    return {std::move(a.basis).at(j + 1).set(w / where(below > 0, below, 1)),
            std::move(a.rotation).at(j).set(upper).at(j + 1).set(lower),
            std::move(a.columns).at(j).set(column.at(j).set(length)), j + 1};
  }

  const System& system_;
  std::int64_t size_;
  std::int64_t max_steps_;
};

Solution<Tensor> iterate_linear(Krylov method, const VectorFunction& apply, const Tensor& b,
                                const VectorFunction& precondition, const Options& options) {
  const std::string_view name = method == Krylov::cg ? "solve::cg" : "solve::gmres";
  const DriverOptions driving = driver_options(name, "the largest residual", b, options,
                                               std::max<std::int64_t>(1000, 10 * b.size()));
  const Tolerance tolerance(name, options, b.dtype());
  const Tensor norm = vector_norm(b);
  const Tensor scale = where(norm > 0, norm, 1);
  const System system{apply,
                      precondition,
                      b / scale,
                      scale,
                      tolerance.rtol() + options.atol.value_or(0) / scale,
                      tolerance.slack()};
  const auto run = [&](const auto& solver) {
    const auto [last, steps, ok, status] = iterate(solver, driving);
    return Solution<Tensor>{scale * last.x, steps, ok, status};
  };
  return method == Krylov::cg ? run(ConjugateGradients(system))
                              : run(Gmres(system, driving.max_steps));
}

}  // namespace

Solution<Tensor> solve_linear(Krylov method, const VectorFunction& apply, const Tensor& b,
                              const VectorFunction& precondition, const Options& options) {
  const DefaultDevice device(b.device());
  Solution<Tensor> found;
  const auto solving = [&](const auto& /*equation*/, const Tensor& right) {
    found = iterate_linear(method, apply, right, precondition, options);
    return found.x;
  };
  // A derivative may be taken after the preconditioner is gone.
  const auto kept = precondition ? std::optional(closure_at(precondition, b)) : std::nullopt;
  // An absolute tolerance means nothing for a derivative, which may have any size.
  const Options again{.rtol = options.rtol > 0 ? options.rtol : std::nullopt,
                      .max_steps = options.max_steps,
                      .on_failure = options.on_failure};
  const auto tangent_solve = [method, kept = kept ? std::optional(kept->function) : std::nullopt,
                              again](const LinearFunction<Tensor>& linear, const Tensor& right,
                                     const Leaves& captures) {
    VectorFunction helper;
    if (kept) {
      helper = [&](const Tensor& v) { return (*kept)(v, captures); };
      if (linear.is_transposed && method == Krylov::gmres) {
        helper = vjp(helper, right).second;
      }
    }
    return solve_for_derivative(method, linear, right, helper, again);
  };
  const Tensor x = custom_root([&](const Tensor& at) { return apply(at) - b; }, b, solving,
                               tangent_solve, kept ? stop_gradient(kept->captures) : Leaves());
  return {x, found.steps, found.ok, found.status};
}

}  // namespace tendril::solve::detail
