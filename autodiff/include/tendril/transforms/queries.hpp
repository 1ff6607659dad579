#pragma once

#include <tendril/detail/flat_trees.hpp>

// What a function may ask about the transforms that it runs under.

namespace tendril {
namespace detail {

Tensor ask_for_derivatives(const Tensors& leaves, int order);

}  // namespace detail

/// Whether `item` and `if` would work on it, as they do not under `jit` and `vmap`.
bool is_readable(const Tensor& x);

/// A 0-d bool that is false only if no derivative of that order is taken through the tree. In a
/// recording it is traced, and decided by what is later done with that. So `cond` can spare the
/// work that only a derivative needs.
template <tree::Tree T>
[[nodiscard]] Tensor may_be_differentiated(const T& tensors, int order = 1) {
  return detail::ask_for_derivatives(detail::flat_trees_of(tensors).leaves, order);
}

}  // namespace tendril
