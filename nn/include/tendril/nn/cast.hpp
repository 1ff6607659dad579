#pragma once

#include <tendril/detail/flat_trees.hpp>
#include <tendril/state/filter.hpp>

namespace tendril::nn {
namespace detail {

tendril::detail::FlatTrees cast_leaves(tendril::detail::FlatTrees model, DType dtype,
                                       const Filter& filter);

}  // namespace detail

/// A copy of the model in which the floating leaves that `filter` chooses have `dtype`. It shares
/// the model's other Variables, so running statistics, caches and random streams still advance.
/// Inside a loss, it lets float32 weights be trained by half-precision arithmetic. Throws
/// DTypeError for a dtype that is not floating.
template <tree::Tree T>
[[nodiscard]] tendril::detail::Rebuilt<T> cast(const T& model, DType dtype,
                                               const Filter& filter = of_kind<Param> ||
                                                                      plain_tensors) {
  return detail::cast_leaves(tendril::detail::flat_trees_of(model), dtype, filter)
      .template rebuild<tendril::detail::Rebuilt<T>>();
}

}  // namespace tendril::nn
