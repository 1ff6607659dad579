#pragma once

#include <tendril/tensor.hpp>
#include <tendril/tree/traits.hpp>

namespace tendril::detail {

/// A handle, such as a Variable, through which at most one tensor can be replaced in place.
template <class T>
concept Settable =
    requires(const T& handle, const Tensor& value) { tree::Node<T>::set(handle, value); };

/// `Policy`, which also stops at such handles, at every place where one is.
template <class Policy>
struct UpToSettable {
  template <class T>
  static constexpr bool is_leaf = Settable<T> || Policy::template is_leaf<T>;
};

template <class... T>
constexpr bool all_settable(tree::detail::List<T...> /*types*/) {
  return (Settable<T> && ...);
}

/// Whether a `T` holds one of `Policy`'s leaves outside such handles.
template <class T, class Policy = tree::DeclaredLeaves>
concept HoldsPlainLeaf = !detail::all_settable(tree::detail::LeafTypes<T, UpToSettable<Policy>>());

}  // namespace tendril::detail
