#pragma once

#include <optional>

#include <tendril/solve/detail/vectors.hpp>

namespace tendril::solve {

/// What `minimize` returns.
template <class X>
struct Minimum {
  X x;
  Tensor value;
  Tensor steps;
  Tensor ok;
  Tensor status;
};

namespace detail {

Minimum<Tensor> minimize_vector(const VectorFunction& f, const Tensor& start,
                                const std::optional<Bounds<Tensor, Tensor>>& bounds,
                                const Options& options);

template <class F, class X, class Box>
Minimum<Primal<X>> minimize_tree(F& f, const X& start, const Box& box, const Options& options) {
  const Space<Primal<X>> space("solve::minimize", start, f);
  const Minimum<Tensor> found =
      minimize_vector(space.to_elements(f), space.start(), space.box_of(box), options);
  return {space.tree_of(found.x), found.value, found.steps, found.ok, found.status};
}

}  // namespace detail

/// A local minimum of the scalar `f`, by L-BFGS. Its derivative is that of the point where the
/// gradient is 0.
template <class F, tree::Tree X>
[[nodiscard]] Minimum<detail::Primal<X>> minimize(F&& f, const X& start,
                                                  const Options& options = {}) {
  return detail::minimize_tree(f, start, std::nullopt, options);
}

/// The same within bounds, outside which `f` is called only at the start.
template <class F, tree::Tree X, class Lower, class Upper>
[[nodiscard]] Minimum<detail::Primal<X>> minimize(F&& f, const X& start,
                                                  const Bounds<Lower, Upper>& box,
                                                  const Options& options = {}) {
  return detail::minimize_tree(f, start, box, options);
}

}  // namespace tendril::solve
