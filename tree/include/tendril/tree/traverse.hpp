#pragma once

// Traversals that read trees: for_each, leaves, paths, reduce and equal.

#include <cstddef>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <tendril/tree/walk.hpp>

namespace tendril::tree {

namespace detail {

/// What a `Visitor` does with all but the leaves.
enum class Reading {
  kLeaves,   ///< Skips what holds no leaf, and throws where the trees differ.
  kCompare,  ///< Shows all static data to the action, and stops where the trees differ.
  kRecord,   ///< Shows the action all that it takes to rebuild the tree.
};

/// How `kRecord` announces a node with an identity. `kRepeat + n` repeats the n-th `kFirstVisit`.
enum : std::size_t { kNoIdentity, kFirstVisit, kRepeat };

/// Walks trees side by side. Every function returns whether to go on.
template <class Policy, Reading kReading, class State, class Action>
struct Visitor {
  State& walk;
  Action& action;

  template <class Source, class... Others>
  bool visit(const Path& path, Source&& node, const Others&... others) {
    using T = std::remove_cvref_t<Source>;
    if constexpr (kReading == Reading::kLeaves && !Holds<T, Policy>::leaf) {
      return true;
    } else if constexpr (!require_correspondence<Policy, T, Others...>()) {
      return false;
    } else if constexpr (Shared<T, Policy>) {
      return visit_shared(path, node, others...);
    } else {
      return open<T>(path, std::forward<Source>(node), others...);
    }
  }

  template <class T, class... Others>
  bool visit_shared(const Path& path, const T& node, const Others&... others) {
    if (Node<T>::identity(node) == nullptr) {
      record(kNoIdentity);
      return open<T>(path, node, others...);
    }
    const auto arrival = walk.sharing.arrive(
        walk.op, path, {detail::identity_of(node), detail::identity_of(others)...});
    if (arrival.other != 0) {
      if constexpr (kReading == Reading::kLeaves) {
        fail_on_sharing(first_with(walk.op, arrival.other), to_string(path), arrival.repeats,
                        arrival.other_repeats);
      }
      return false;
    }
    record(arrival.repeats ? kRepeat + arrival.number : kFirstVisit);
    if (arrival.repeats) {
      return true;
    }
    const bool go_on = open<T>(path, node, others...);
    walk.sharing.leave(arrival.number);
    return go_on;
  }

  template <class T, class Source, class... Others>
  [[gnu::always_inline]] bool open(const Path& path, Source&& node, const Others&... others) {
    constexpr Kind kind = kind_of<T, Policy>;
    if constexpr (kind == Kind::kLeaf) {
      return action.leaf(path, std::forward<Source>(node), others...);
    } else if constexpr (kind == Kind::kStatic) {
      return action.template value<Owned<T>>(node, others...);
    } else if constexpr (kind == Kind::kRecord) {
      detail::require_listed_leaves<T>(walk.op, path, node);
      return visit_fields<T>(path, std::make_index_sequence<ChildTypes<T, Policy>::size>(),
                             NodeOf<T>::children(std::forward<Source>(node)),
                             NodeOf<Others>::children(others)...) &&
             visit_data(node, others...);  // NOLINT(bugprone-use-after-move): only children moved.
    } else if constexpr (kind == Kind::kRange) {
      return visit_data(node, others...) &&
             visit_range<T, Others...>(path, Node<T>::children(std::forward<Source>(node)),
                                       Node<Others>::children(others)...);
    } else {
      return visit_choice<T>(path, std::forward<Source>(node), others...);
    }
  }

  template <class T, class... Others>
  bool visit_data([[maybe_unused]] const T& node, [[maybe_unused]] const Others&... others) {
    if constexpr (kReading != Reading::kLeaves && HasData<T>) {
      if constexpr (kReading == Reading::kRecord || !is_uncompared<DataOf<T>>) {
        return action.template value<DataOf<T>>(NodeOf<T>::data(node), NodeOf<T>::data(others)...);
      }
    }
    return true;
  }

  template <class T, std::size_t... I, class... Children>
  bool visit_fields([[maybe_unused]] const Path& path, std::index_sequence<I...> /*fields*/,
                    [[maybe_unused]] Children&&... children) {
    // NOLINTNEXTLINE(bugprone-use-after-move): each field takes only its own child.
    return (visit_field<T, I>(path, std::forward<Children>(children)...) && ...);
  }

  template <class T, std::size_t I, class... Children>
  [[gnu::always_inline]] bool visit_field(const Path& path, Children&&... children) {
    return visit(field_path<T, I>(path), detail::child_at<I>(std::forward<Children>(children))...);
  }

  template <class T, class... Others, class Range, class... OtherRanges>
  bool visit_range(const Path& path, const Range& range, const OtherRanges&... others) {
    if constexpr (kReading == Reading::kLeaves) {
      [[maybe_unused]] std::size_t position = 0;
      (detail::require_same_extent<Policy, T, Others>(walk.op, ++position, path, range, others),
       ...);
    } else if (!(detail::same_extent<T>(range, others) && ...)) {
      return false;
    }
    record(range.size());
    return visit_elements<T>(path, range.size(), range.begin(), others.begin()...);
  }

  template <class T, class Iterator, class... Others>
  bool visit_elements(const Path& path, std::size_t count, Iterator position, Others... others) {
    walk.depth.enter(walk.op);
    for (std::size_t i = 0; i < count; ++i, ++position, (static_cast<void>(++others), ...)) {
      auto&& element = *position;
      if constexpr (kReading == Reading::kRecord && Keyed<T>) {
        action.template value<typename Node<T>::Key>(element.first);
      }
      const Path here = detail::element_path<T>(path, element, i);
      if (!visit(here, detail::child_in<T>(std::forward<decltype(element)>(element)),
                 detail::child_in<T>(*others)...)) {
        return false;
      }
    }
    walk.depth.leave();
    return true;
  }

  template <class T, class Source, class... Others>
  bool visit_choice(const Path& path, Source&& node, const Others&... others) {
    const std::size_t index = detail::checked_index(walk.op, path, node);
    if constexpr (kReading == Reading::kLeaves) {
      [[maybe_unused]] std::size_t position = 0;
      (detail::require_same_index<Policy, T>(walk.op, ++position, path, index, others), ...);
    } else if (((Node<Others>::index(others) != index) || ...)) {
      return false;
    }
    record(index);
    walk.depth.enter(walk.op);
    const bool go_on = detail::with_index<bool, Node<T>::alternatives>(
        index, [&]<std::size_t I>(Index<I>) -> bool {
          return this->visit(
              path, detail::pass(Node<T>::template alternative<I>(std::forward<Source>(node))),
              Node<Others>::template alternative<I>(others)...);
        });
    walk.depth.leave();
    return go_on;
  }

  void record([[maybe_unused]] std::size_t word) {
    if constexpr (kReading == Reading::kRecord) {
      action.word(word);
    }
  }
};

template <class Policy, Reading kReading, class Action, class Source, class... Others>
bool read(std::string_view op, Action&& action, Source&& tree, const Others&... others) {
  if constexpr (require_trees<Policy, Source, Others...>()) {
    WalkOf<Policy, Source> walk(op);
    return Visitor<Policy, kReading, decltype(walk), std::remove_reference_t<Action>>{walk, action}
        .visit(Path(), detail::pass(std::forward<Source>(tree)), others...);
  } else {
    return false;
  }
}

template <class Function, bool kWithPath>
struct CallOnLeaves {
  Function& function;

  template <class... Leaf>
  bool leaf([[maybe_unused]] const Path& path, const Leaf&... leaves) {
    if constexpr (kWithPath) {
      static_cast<void>(function(to_string(path), leaves...));
    } else {
      static_cast<void>(function(leaves...));
    }
    return true;
  }
};

template <class Leaves>
struct CollectLeaves {
  Leaves& leaves;

  template <class Source>
  bool leaf(const Path& /*path*/, Source&& leaf) {
    leaves.push_back(std::forward<Source>(leaf));
    return true;
  }
};

template <class Text>
struct CollectPaths {
  std::vector<Text>& paths;

  template <class Leaf>
  bool leaf(const Path& path, const Leaf& /*leaf*/) {
    paths.push_back(to_string(path));
    return true;
  }
};

struct CompareValues {
  template <class Leaf>
  static bool leaf(const Path& /*path*/, const Leaf& a, const Leaf& b) {
    return detail::same_value(a, b);
  }

  template <class T>
  static bool value(const T& a, const T& b) {
    return detail::same_value(a, b);
  }
};

template <class Policy, class T>
bool trees_equal(const T& a, const T& b) {
  return detail::read<Policy, Reading::kCompare>("tree::equal", CompareValues(), a, b);
}

template <class Leaves, class... Found>
auto choose_leaf(List<Found...> /*found*/) {
  if constexpr (LeafPolicy<Leaves>) {
    static_assert(sizeof...(Found) > 0,
                  "tree: this type holds no leaf, so name the leaf type, as in flatten<Tensor>(t)");
    static_assert(sizeof...(Found) < 2,
                  "tree: this type holds leaves of several types, which one vector cannot hold. "
                  "Use for_each, or map them to one type first");
    return std::type_identity<TypeAt<0, List<Found..., int>>>();
  } else {
    static_assert((std::is_same_v<Found, Leaves> && ...),
                  "tree: this type holds leaves of another type than the one named");
    return std::type_identity<Leaves>();
  }
}

template <class Leaves, class T>
auto leaf_type() {
  if constexpr (require_trees<PolicyOf<Leaves>, T>()) {
    return detail::choose_leaf<Leaves>(LeafTypes<T, PolicyOf<Leaves>>());
  } else {
    return std::type_identity<int>();
  }
}

/// The one leaf type of a `T`.
template <class Leaves, class T>
using LeafOf = typename decltype(leaf_type<Leaves, Owned<T>>())::type;

/// An empty vector with room for the leaves of most trees of this type.
template <class Leaf, class Policy, class T>
std::vector<Leaf> room_for_leaves() {
  std::vector<Leaf> leaves;
  if constexpr (Holds<T, Policy>::leaf) {
    leaves.reserve(kind_of<Owned<T>, Policy> == Kind::kLeaf || sizeof(Leaf) > 64 ? 1 : 16);
  }
  return leaves;
}

template <class... Leaf>
constexpr bool leaves_compare(List<Leaf...> /*leaves*/) {
  return ((HasEqual<Leaf> || has_equality<Leaf>()) && ...);
}

}  // namespace detail

// The first template argument of each function is optional: a type to treat as a leaf besides the
// declared ones, or a LeafPolicy. All throw TreeError on a cycle or on too deep a tree.

/// Calls `function` with the matching leaves of the trees, in order and by const reference.
/// Throws `TreeError` where the trees differ in shape.
template <class Leaves = DeclaredLeaves, class Function, class T, class... Others>
void for_each(Function&& function, const T& tree, const Others&... others) {
  detail::read<detail::PolicyOf<Leaves>, detail::Reading::kLeaves>(
      "tree::for_each", detail::CallOnLeaves<Function, false>{function}, tree, others...);
}

/// As `for_each`, with the dotted path, a `std::string`, before the leaves.
template <class Leaves = DeclaredLeaves, class Function, class T, class... Others>
void for_each_with_path(Function&& function, const T& tree, const Others&... others) {
  detail::read<detail::PolicyOf<Leaves>, detail::Reading::kLeaves>(
      "tree::for_each_with_path", detail::CallOnLeaves<Function, true>{function}, tree, others...);
}

/// The leaves in order, as a `std::vector`. They are moved out of an rvalue.
template <class Leaves = DeclaredLeaves, class T>
[[nodiscard]] std::vector<detail::LeafOf<Leaves, T>> leaves(T&& tree) {
  using Leaf = detail::LeafOf<Leaves, T>;
  using Policy = detail::PolicyOf<Leaves>;
  std::vector<Leaf> result = detail::room_for_leaves<Leaf, Policy, T>();
  detail::read<Policy, detail::Reading::kLeaves>(
      "tree::leaves", detail::CollectLeaves<std::vector<Leaf>>{result}, std::forward<T>(tree));
  return result;
}

/// The dotted path of each leaf, such as "layers.0.w". That of a bare leaf is empty.
template <class Leaves = DeclaredLeaves, class T>
[[nodiscard]] std::vector<std::string> paths(const T& tree) {
  std::vector<std::string> result;
  detail::read<detail::PolicyOf<Leaves>, detail::Reading::kLeaves>(
      "tree::paths", detail::CollectPaths<std::string>{result}, tree);
  return result;
}

/// Folds the leaves in order, as `initial = function(std::move(initial), leaves...)`.
template <class Leaves = DeclaredLeaves, class Function, class Value, class T, class... Others>
[[nodiscard]] Value reduce(Function&& function, Value initial, const T& tree,
                           const Others&... others) {
  const auto step = [&](const auto&... leaves) {
    initial = function(std::move(initial), leaves...);
  };
  detail::read<detail::PolicyOf<Leaves>, detail::Reading::kLeaves>(
      "tree::reduce", detail::CallOnLeaves<decltype(step), false>{step}, tree, others...);
  return initial;
}

/// Whether two trees have the same shape, sharing, static data and leaves.
template <class Leaves = DeclaredLeaves, class T>
[[nodiscard]] bool equal(const T& a, const T& b) {
  using Policy = detail::PolicyOf<Leaves>;
  static_assert(detail::leaves_compare(detail::LeafTypes<T, Policy>()),
                "tree::equal: a leaf needs Node::equal, or an operator== that returns bool");
  return detail::trees_equal<Policy>(a, b);
}

}  // namespace tendril::tree
