#pragma once

#include <cstdint>
#include <functional>

#include <tendril/detail/flat_trees.hpp>

namespace tendril {

/// A function that throws, with a code and a value for its message.
using Raise = std::function<void(std::int32_t code, float value)>;

namespace detail {

Tensors guard_leaves(Tensors leaves, const Tensor& condition, Raise raise, Operand code,
                     Operand value);

}  // namespace detail

/// The tree `tensors`, unless the 0-d bool `condition` is true. Then computing it or a derivative
/// through it calls `raise`, under every transform. Unlike a hook it leaves loops compiled, and
/// exported C returns 1 instead. `raise` is copied, and gets the scalars `code` and `value` of one
/// example that failed.
template <tree::Tree T>
[[nodiscard]] detail::Rebuilt<T> error_if(const T& tensors, const Tensor& condition, Raise raise,
                                          Operand code = 0, Operand value = 0) {
  const detail::FlatTrees flat = detail::flat_trees_of(tensors);
  return flat.rebuild<detail::Rebuilt<T>>(
      0, detail::guard_leaves(flat.leaves, condition, std::move(raise), code, value));
}

}  // namespace tendril
