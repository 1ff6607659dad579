#pragma once

#include <cstdint>

#include <tendril/solve/detail/vectors.hpp>

namespace tendril::solve {

/// What `preconditioner` returns.
template <class F>
struct Preconditioner {
  F apply;
};

/// A linear function that roughly undoes the one that is solved for. That of `cg` must be symmetric
/// and positive definite.
template <class F>
Preconditioner<F> preconditioner(F apply) {
  return {std::move(apply)};
}

namespace detail {

enum class Krylov : std::uint8_t { cg, gmres };

/// `precondition` may be empty.
Solution<Tensor> solve_linear(Krylov method, const VectorFunction& apply, const Tensor& b,
                              const VectorFunction& precondition, const Options& options);

template <class F, class X, class M>
Solution<Primal<X>> solve_linear_tree(Krylov method, F& apply, const X& b, const M& precondition,
                                      const Options& options) {
  const Space<Primal<X>> space(method == Krylov::cg ? "solve::cg" : "solve::gmres", b, apply);
  VectorFunction on_vectors;
  if constexpr (!std::is_null_pointer_v<M>) {
    on_vectors = space.to_itself(precondition);
  }
  const auto [x, steps, ok, status] =
      solve_linear(method, space.to_itself(apply), space.start(), on_vectors, options);
  return {space.tree_of(x), steps, ok, status};
}

}  // namespace detail

// These give the x for which the linear function `apply(x)` is the tree `b`. They stop once the
// norm of the residual is within `atol + rtol * norm(b)`. A derivative solves another such system.

/// Conjugate gradients, for a function that is symmetric and positive definite.
template <class F, tree::Tree X>
[[nodiscard]] Solution<detail::Primal<X>> cg(F&& apply, const X& b, const Options& options = {}) {
  return detail::solve_linear_tree(detail::Krylov::cg, apply, b, nullptr, options);
}

template <class F, tree::Tree X, class M>
[[nodiscard]] Solution<detail::Primal<X>> cg(F&& apply, const X& b, const Preconditioner<M>& with,
                                             const Options& options = {}) {
  return detail::solve_linear_tree(detail::Krylov::cg, apply, b, with.apply, options);
}

/// GMRES, for any function. It holds up to 50 trees like `b`, and then starts again.
template <class F, tree::Tree X>
[[nodiscard]] Solution<detail::Primal<X>> gmres(F&& apply, const X& b,
                                                const Options& options = {}) {
  return detail::solve_linear_tree(detail::Krylov::gmres, apply, b, nullptr, options);
}

template <class F, tree::Tree X, class M>
[[nodiscard]] Solution<detail::Primal<X>> gmres(F&& apply, const X& b,
                                                const Preconditioner<M>& with,
                                                const Options& options = {}) {
  return detail::solve_linear_tree(detail::Krylov::gmres, apply, b, with.apply, options);
}

}  // namespace tendril::solve
