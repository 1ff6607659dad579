#pragma once

#include <array>
#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

#include <tendril/detail/flat_trees.hpp>

// Trees whose type alone gives their structure, so that they need no flattening.

namespace tendril::detail {

template <class T>
inline constexpr bool is_standard_record = false;
template <class... T>
inline constexpr bool is_standard_record<std::tuple<T...>> = true;
template <class First, class Second>
inline constexpr bool is_standard_record<std::pair<First, Second>> = true;

template <class... T>
constexpr bool are_fixed(tree::detail::List<T...> /*types*/) {
  using namespace tree::detail;
  return ((std::is_same_v<T, Tensor> || is_standard_record<T> ||
           std::is_same_v<NodeOf<T>, AggregateNode<T>>) &&
          ...);
}

/// Tensors in plain structs, pairs and tuples.
template <class T>
concept FixedTree = are_fixed(tree::detail::Reachable<T, tree::DeclaredLeaves>());

template <class... T>
constexpr std::size_t count_leaves(tree::detail::List<T...> /*trees*/) {
  using namespace tree::detail;
  return (
      ((std::is_same_v<T, Tensor> ? 1 : 0) + count_leaves(ChildTypes<T, tree::DeclaredLeaves>())) +
      ... + 0);
}

template <class... T>
inline constexpr std::size_t kLeafCount =
    count_leaves(tree::detail::List<tree::detail::Owned<T>...>());

template <FixedTree... T>
std::array<const Tensor*, kLeafCount<T...>> leaf_addresses(const T&... trees) {
  std::array<const Tensor*, kLeafCount<T...>> addresses{};
  std::size_t next = 0;
  [[maybe_unused]] const auto note = [&](const Tensor& leaf) { addresses[next++] = &leaf; };
  (tree::for_each(note, trees), ...);
  return addresses;
}

template <FixedTree T>
T from_leaves(std::array<Tensor, kLeafCount<T>>& leaves) {
  const tree::detail::Encoding nothing;
  return tree::detail::Unflattener<tree::DeclaredLeaves, Tensor*, Tensor&&, std::monostate>{
      nothing, nullptr, leaves.data()}
      .template make<T>();
}

}  // namespace tendril::detail
