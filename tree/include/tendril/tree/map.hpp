#pragma once

// Building a tree from the leaves of others.

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <tendril/tree/rebind.hpp>
#include <tendril/tree/walk.hpp>

namespace tendril::tree {

namespace detail {

template <class T>
concept Markable = requires(const T& leaf) { Node<T>::has_mark(leaf); };

template <class T>
bool has_mark([[maybe_unused]] const T& leaf) {
  if constexpr (Markable<T>) {
    return Node<T>::has_mark(leaf);
  } else {
    return false;
  }
}

/// Walks trees side by side and builds a `Result`, whose type decides those of its children.
template <class Policy, class State, class Function, bool kWithPath>
struct Mapper {
  State& walk;
  Function& function;

  template <class Result, class Source, class... Others>
  Result map(const Path& path, Source&& node, [[maybe_unused]] const Others&... others) {
    using T = std::remove_cvref_t<Source>;
    if constexpr (sizeof...(Others) > 0 && !Holds<T, Policy>::leaf) {
      return map<Result>(path, std::forward<Source>(node));
    } else if constexpr (!require_correspondence<Policy, T, Others...>()) {
      __builtin_unreachable();
    } else if constexpr (Shared<T, Policy>) {
      return map_shared<Result>(path, node, others...);
    } else {
      return open<Result, T>(path, std::forward<Source>(node), others...);
    }
  }

  template <class Result, class T, class... Others>
  Result map_shared(const Path& path, const T& node, const Others&... others) {
    if (Node<T>::identity(node) == nullptr) {
      return open<Result, T>(path, node, others...);
    }
    // One node may have to become results of two types, and those cannot be shared.
    const Identity identity{Node<T>::identity(node), &type_tag<List<T, Result>>};
    const auto arrival =
        walk.sharing.arrive(walk.op, path, {identity, detail::identity_of(others)...});
    if (arrival.other != 0) {
      fail_on_sharing(first_with(walk.op, arrival.other), to_string(path), arrival.repeats,
                      arrival.other_repeats);
    }
    if (!arrival.repeats) {
      walk.sharing.leave(arrival.number,
                         std::make_shared<Result>(open<Result, T>(path, node, others...)));
    }
    return *static_cast<const Result*>(walk.sharing.result(arrival.number));
  }

  template <class Result, class T, class Source, class... Others>
  [[gnu::always_inline]] Result open(const Path& path, Source&& node, const Others&... others) {
    constexpr Kind kind = kind_of<T, Policy>;
    if constexpr (kind == Kind::kLeaf) {
      if constexpr (Markable<Result>) {
        if ((detail::has_mark(node) || ... || detail::has_mark(others))) [[unlikely]] {
          return Node<Result>::with_mark(
              map_leaf<Result>(path, std::forward<Source>(node), others...));
        }
      }
      return map_leaf<Result>(path, std::forward<Source>(node), others...);
    } else if constexpr (kind == Kind::kStatic) {
      return std::forward<Source>(node);
    } else if constexpr (kind == Kind::kRecord) {
      require_replaceable_leaves<T, Policy>();
      detail::require_listed_leaves<T>(walk.op, path, node);
      using Children = decltype(list_children<Result, kind>());
      // NOLINTBEGIN(bugprone-use-after-move): the children are moved, then the rest.
      return map_fields<Result>(
          path, Children(), std::make_index_sequence<Children::size>(), std::forward<Source>(node),
          NodeOf<T>::children(std::forward<Source>(node)), NodeOf<Others>::children(others)...);
      // NOLINTEND(bugprone-use-after-move)
    } else if constexpr (kind == Kind::kRange) {
      const T& whole = node;
      return map_range<Result, Others...>(
          path, whole, [&] { return merged_data(whole, others...); },
          Node<T>::children(std::forward<Source>(node)), Node<Others>::children(others)...);
    } else {
      return map_choice<Result, T>(path, std::forward<Source>(node), others...);
    }
  }

  template <class Result, class... Leaves>
  [[gnu::always_inline]] Result map_leaf([[maybe_unused]] const Path& path, Leaves&&... leaves) {
    if constexpr (kWithPath) {
      return call<Result>(to_string(path), std::forward<Leaves>(leaves)...);
    } else {
      return call<Result>(std::forward<Leaves>(leaves)...);
    }
  }

  /// The static data of the range that is made of these, if it has any.
  template <class T, class... Others>
  static auto merged_data([[maybe_unused]] const T& node,
                          [[maybe_unused]] const Others&... others) {
    if constexpr (requires { Node<T>::merge_data(node, others...); }) {
      return Node<T>::merge_data(node, others...);
    } else if constexpr (HasData<T>) {
      return Node<T>::data(node);
    }
  }

  template <class Result, class... Arguments>
  [[gnu::always_inline]] Result call(Arguments&&... arguments) {
    using Returned = decltype(function(std::forward<Arguments>(arguments)...));
    if constexpr (std::is_convertible_v<Returned, Result>) {
      return function(std::forward<Arguments>(arguments)...);
    } else {
      static_assert(std::is_convertible_v<Returned, Result>,
                    "tree::map: the function changes the type of a leaf in a struct that fixes it. "
                    "Make the struct a template on its leaf type, or use leaves or for_each");
      __builtin_unreachable();
    }
  }

  template <class Result, class... Child, std::size_t... I, class Source, class... Children>
  Result map_fields([[maybe_unused]] const Path& path, List<Child...> /*types*/,
                    std::index_sequence<I...> fields, [[maybe_unused]] Source&& node,
                    [[maybe_unused]] Children&&... children) {
    using T = std::remove_cvref_t<Source>;
    // NOLINTBEGIN(bugprone-use-after-move): each field takes only its own child.
    if constexpr (RebuiltInBraces<Result>) {
      return Result{map_field<Child, T, I>(path, std::forward<Children>(children)...)...};
    } else {
      MadeChildren<decltype(fields), Child...> made{
          {map_field<Child, T, I>(path, std::forward<Children>(children)...)}...};
      if constexpr (HasData<T>) {
        return made.template rebuild<Result>(NodeOf<T>::data(std::forward<Source>(node)));
      } else {
        return made.template rebuild<Result>();
      }
    }
    // NOLINTEND(bugprone-use-after-move)
  }

  template <class Child, class T, std::size_t I, class... Children>
  [[gnu::always_inline]] Child map_field(const Path& path, Children&&... children) {
    return map<Child>(field_path<T, I>(path),
                      detail::child_at<I>(std::forward<Children>(children))...);
  }

  template <class Result, class... Others, class T, class Data, class Range, class... OtherRanges>
  Result map_range(const Path& path, const T& node, const Data& data, const Range& range,
                   const OtherRanges&... others) {
    [[maybe_unused]] std::size_t position = 0;
    (detail::require_same_extent<Policy, T, Others>(walk.op, ++position, path, range, others), ...);
    return map_elements<Result>(path, node, data, range.size(), range.begin(), others.begin()...);
  }

  template <class Result, class T, class Data, class Iterator, class... Others>
  Result map_elements(const Path& path, const T& /*node*/, [[maybe_unused]] const Data& data,
                      std::size_t count, Iterator position, Others... others) {
    using Child = TypeAt<0, decltype(list_children<Result, Kind::kRange>())>;
    using Made = MadeElement<T, Child>;
    std::size_t index = 0;
    const auto next = [&]() -> Made {
      if (index == count) {
        fail_on_rebuild(walk.op, name_of<T>);
      }
      if (index > 0) {
        ++position, (static_cast<void>(++others), ...);
      }
      auto&& element = *position;
      const Path here = detail::element_path<T>(path, element, index++);
      walk.depth.enter(walk.op);
      auto child = this->template map<Child>(
          here, detail::child_in<T>(std::forward<decltype(element)>(element)),
          detail::child_in<T>(*others)...);
      walk.depth.leave();
      if constexpr (Keyed<T>) {
        return Made(*static_cast<const typename Node<T>::Key*>(here.key), std::move(child));
      } else {
        return child;
      }
    };
    Result result = [&]() -> Result {
      if constexpr (HasData<T>) {
        return Node<Result>::rebuild(data(), count, next);
      } else {
        return Node<Result>::rebuild(count, next);
      }
    }();
    if (index != count) {
      fail_on_rebuild(walk.op, name_of<T>);
    }
    return result;
  }

  template <class Result, class T, class Source, class... Others>
  Result map_choice(const Path& path, Source&& node, const Others&... others) {
    const std::size_t index = detail::checked_index(walk.op, path, node);
    [[maybe_unused]] std::size_t position = 0;
    (detail::require_same_index<Policy, T>(walk.op, ++position, path, index, others), ...);
    return detail::with_index<Result, Node<T>::alternatives>(
        index, [&]<std::size_t I>(Index<I>) -> Result {
          using Child = TypeAt<I, decltype(list_children<Result, Kind::kChoice>())>;
          walk.depth.enter(walk.op);
          auto child = this->template map<Child>(
              path, detail::pass(Node<T>::template alternative<I>(std::forward<Source>(node))),
              Node<Others>::template alternative<I>(others)...);
          walk.depth.leave();
          return Node<Result>::template rebuild<I>(std::move(child));
        });
  }
};

/// The leaves that `function` makes of those of `Source` and `Others`.
template <class Policy, class Function, bool kWithPath, class Source, class... Others>
struct MappedLeaves {
  struct Refused {};

  // A tree with one leaf type has it everywhere. In one with several, the types must be the
  // first's.
  template <class Leaf, class Other>
  using Partner =
      std::conditional_t<LeafTypes<Other, Policy>::size == 1,
                         TypeAt<0, decltype(LeafTypes<Other, Policy>() | List<Leaf>())>, Leaf>;

  /// Gives `Refused` for a function that does not fit.
  template <class... Arguments>
  static auto call() {
    static_assert(std::is_invocable_v<Function&, Arguments...>,
                  "tree::map: the function cannot be called with one leaf of each tree");
    if constexpr (std::is_invocable_v<Function&, Arguments...>) {
      using Returned = std::remove_cvref_t<std::invoke_result_t<Function&, Arguments...>>;
      static_assert(!std::is_void_v<Returned>,
                    "tree::map: the function returns nothing. Use tree::for_each");
      return std::type_identity<std::conditional_t<std::is_void_v<Returned>, Refused, Returned>>();
    } else {
      return std::type_identity<Refused>();
    }
  }

  template <class Leaf>
  static auto result() {
    using First = std::conditional_t<std::is_rvalue_reference_v<Passed<Source>>, Leaf, const Leaf&>;
    if constexpr (kWithPath) {
      return call<std::string, First, const Partner<Leaf, Others>&...>();
    } else {
      return call<First, const Partner<Leaf, Others>&...>();
    }
  }

  template <class... Leaf>
  static constexpr bool takes(List<Leaf...> /*leaves*/) {
    return (!std::is_same_v<decltype(result<Leaf>()), std::type_identity<Refused>> && ...);
  }

  template <class Leaf>
  using Result = typename decltype(result<Leaf>())::type;
};

template <class Policy, bool kWithPath, class Function, class Source, class... Others>
auto map_trees(std::string_view op, Function& function, Source&& tree, const Others&... others) {
  if constexpr (require_trees<Policy, Source, Others...>()) {
    using Leaves = MappedLeaves<Policy, Function, kWithPath, Source, Others...>;
    if constexpr (Leaves::takes(LeafTypes<Source, Policy>())) {
      using Result = Rebound<Source, Policy, Leaves>;
      WalkOf<Policy, Source> walk(op);
      return Mapper<Policy, decltype(walk), Function, kWithPath>{walk, function}
          .template map<Result>(Path(), detail::pass(std::forward<Source>(tree)), others...);
    }
  }
}

}  // namespace detail

/// A tree like the first, whose leaves are `function` of the matching leaves of the trees. The
/// leaves of an rvalue `tree` are passed as rvalues, all others as const. Static data comes from
/// `tree`; a shared node is visited once, and shared in the result. The leaf type may change, in
/// standard containers and class templates. Throws `TreeError` where the trees differ in shape.
template <class Leaves = DeclaredLeaves, class Function, class T, class... Others>
[[nodiscard]] auto map(Function&& function, T&& tree, const Others&... others) {
  return detail::map_trees<detail::PolicyOf<Leaves>, false>("tree::map", function,
                                                            std::forward<T>(tree), others...);
}

/// As `map`, with the dotted path, a `std::string`, before the leaves.
template <class Leaves = DeclaredLeaves, class Function, class T, class... Others>
[[nodiscard]] auto map_with_path(Function&& function, T&& tree, const Others&... others) {
  return detail::map_trees<detail::PolicyOf<Leaves>, true>("tree::map_with_path", function,
                                                           std::forward<T>(tree), others...);
}

}  // namespace tendril::tree
