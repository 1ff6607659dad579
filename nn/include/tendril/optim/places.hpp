#pragma once

#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <tendril/detail/flat_trees.hpp>
#include <tendril/io/restore.hpp>

// Finding the plain tensors of a model, so that an optimizer can replace them where they are.

namespace tendril::optim::detail {

using tendril::detail::FlatTrees;
using tendril::detail::TensorsAndVariables;

/// For each leaf of a model, the plain tensor to replace. Null for a Variable.
using Places = std::vector<Tensor*>;

template <class... T>
constexpr bool any_is_tensor(tree::detail::List<T...> /*types*/) {
  return (std::is_same_v<T, Tensor> || ...);
}

template <class T>
concept HoldsPlainTensor = any_is_tensor(tree::detail::Reachable<T, TensorsAndVariables>());

/// Whether an expression of this type lets the plain tensors in it be assigned to.
template <class Reference>
inline constexpr bool kGivesAccess =
    !HoldsPlainTensor<Reference> ||
    (std::is_lvalue_reference_v<Reference> && !std::is_const_v<std::remove_reference_t<Reference>>);

/// A tuple of references, as from `std::tie`, can be written through even if it is const.
template <class Reference>
  requires io::detail::kIsTie<std::remove_cvref_t<Reference>>
inline constexpr bool kGivesAccess<Reference> = []<class... T>(std::tuple<T...>* /*tuple*/) {
  return (kGivesAccess<T> && ...);
}(static_cast<std::remove_cvref_t<Reference>*>(nullptr));

template <class T, std::size_t... I>
constexpr bool fields_give_access(std::index_sequence<I...> /*fields*/) {
  if constexpr (tree::detail::Specialised<T>) {
    return (kGivesAccess<decltype(std::get<I>(std::declval<T&>()))> && ...);
  } else {
    using Children = decltype(tree::detail::NodeOf<T>::children(std::declval<T&>()));
    return (kGivesAccess<decltype(tree::detail::get<I>(std::declval<const Children&>()))> && ...);
  }
}

/// Whether the children that a walk sees of a `T` are its own, and are not const.
template <class T>
constexpr bool opens_in_place() {
  using tree::detail::Kind;
  constexpr Kind kKind = tree::detail::kind_of<T, TensorsAndVariables>;
  if constexpr (kKind == Kind::kLeaf || !HoldsPlainTensor<T>) {
    return true;
  } else if constexpr (io::detail::kOpensInPlace<T> && kKind == Kind::kRecord) {
    return fields_give_access<T>(
        std::make_index_sequence<tree::detail::ChildTypes<T, TensorsAndVariables>::size>());
  } else {
    return io::detail::kOpensInPlace<T>;
  }
}

template <class... T>
constexpr bool all_open_in_place(tree::detail::List<T...> /*types*/) {
  return (opens_in_place<T>() && ...);
}

template <class T>
concept OpensInPlace = all_open_in_place(tree::detail::Reachable<T, TensorsAndVariables>());

/// Requires a model that is not const.
template <OpensInPlace Model>
Places places_in(const Model& model, std::size_t count) {
  Places places;
  places.reserve(count);
  tree::for_each<TensorsAndVariables>(
      [&]<class Leaf>(const Leaf& leaf) {
        if constexpr (std::is_same_v<Leaf, Tensor>) {
          places.push_back(const_cast<Tensor*>(&leaf));
        } else {
          places.push_back(nullptr);
        }
      },
      model);
  return places;
}

}  // namespace tendril::optim::detail
