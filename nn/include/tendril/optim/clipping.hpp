#pragma once

#include <tendril/detail/flat_trees.hpp>

// All pass over integer leaves and frozen cells, and count a shared cell once.

namespace tendril::optim {

namespace detail {

using tendril::detail::FlatTrees;
using tendril::detail::Tensors;

Tensor global_norm(FlatTrees gradient);
Tensor all_finite(FlatTrees gradient);
Tensors unscaled(FlatTrees gradient, const Tensor& scale);
Tensors clip_by_global_norm(FlatTrees gradient, double limit);
Tensors clip_by_value(FlatTrees gradient, double limit);

}  // namespace detail

/// The length of all of a tree's elements as one vector: float32, or float64 if a leaf is.
template <tree::Tree T>
[[nodiscard]] Tensor global_norm(const T& gradient) {
  return detail::global_norm(tendril::detail::flat_trees_of(gradient));
}

/// Whether no element of a tree is infinite or NaN, as a 0-d bool.
template <tree::Tree T>
[[nodiscard]] Tensor all_finite(const T& gradient) {
  return detail::all_finite(tendril::detail::flat_trees_of(gradient));
}

/// The tree scaled down, if need be, to a global norm of `limit`. Throws ValueError unless that is
/// above 0. An optimizer's `clip_norm` does the same without a copy.
template <tree::Tree T>
[[nodiscard]] tendril::detail::Rebuilt<T> clip_by_global_norm(const T& gradient, double limit) {
  const detail::FlatTrees flat = tendril::detail::flat_trees_of(gradient);
  return flat.rebuild<tendril::detail::Rebuilt<T>>(0, detail::clip_by_global_norm(flat, limit));
}

/// The tree with each element held within `-limit` and `limit`. Throws ValueError unless that is
/// above 0. An optimizer's `clip_value` does the same without a copy.
template <tree::Tree T>
[[nodiscard]] tendril::detail::Rebuilt<T> clip_by_value(const T& gradient, double limit) {
  const detail::FlatTrees flat = tendril::detail::flat_trees_of(gradient);
  return flat.rebuild<tendril::detail::Rebuilt<T>>(0, detail::clip_by_value(flat, limit));
}

}  // namespace tendril::optim
