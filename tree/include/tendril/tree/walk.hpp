#pragma once

// What the traversals have in common: reaching children, matching trees, sharing, rebuilding.

#include <cstddef>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include <tendril/tree/path.hpp>

namespace tendril::tree::detail {

/// The state of one traversal. Only trees whose types allow sharing pay for a `Sharing`.
template <class Sharing>
struct Walk {
  explicit Walk(std::string_view name) : op(name) {}

  std::string_view op;
  DepthLimit depth;
  [[no_unique_address]] Sharing sharing;
};

/// An object and its first member have one address, so an identity includes the type.
struct Identity {
  const void* address;
  const void* type;
};

template <class T>
inline char type_tag = 0;

template <class T>
Identity identity_of(const T& node) {
  if constexpr (HasIdentity<T>) {
    return {Node<T>::identity(node), &type_tag<T>};
  } else {
    return {nullptr, nullptr};
  }
}

/// The nodes with an identity that a traversal has met, numbered in order of arrival.
/// A template only so that programs that share nothing do not compile it.
template <class Number = std::size_t>
class Sharing {
 public:
  struct Arrival {
    Number number;
    bool repeats;
    /// The position of a tree that shares differently from the first, or 0.
    std::size_t other;
    bool other_repeats;
  };

  /// Notes one node of each tree, the first of which has an identity. Throws on a cycle.
  Arrival arrive(std::string_view op, const Path& path, std::initializer_list<Identity> nodes) {
    Arrival arrival{visits_.size(), false, 0, false};
    std::size_t position = 0;
    for (const Identity& node : nodes) {
      Number number = visits_.size();
      if (node.address != nullptr) {
        number = numbers_.try_emplace({position, node.address, node.type}, number).first->second;
      }
      const bool repeats = number != visits_.size();
      if (repeats && visits_[number].open_at != nullptr) {
        fail({op, ": the tree has a cycle: ", to_string(path), " leads back to ",
              place(to_string(*visits_[number].open_at)),
              "; wrap the link back in Static or leave it out of TENDRIL_FIELDS"});
      }
      if (position == 0) {
        arrival.number = number;
        arrival.repeats = repeats;
      } else if (number != arrival.number) {
        return {arrival.number, arrival.repeats, position, repeats};
      }
      ++position;
    }
    if (!arrival.repeats) {
      visits_.push_back({&path, nullptr});
    }
    return arrival;
  }

  /// Ends the first visit of a node, and keeps what was built for it.
  void leave(Number number, std::shared_ptr<const void> result = nullptr) {
    visits_[number] = {nullptr, std::move(result)};
  }

  const void* result(Number number) const { return visits_[number].result.get(); }

 private:
  struct Visit {
    const Path* open_at;
    std::shared_ptr<const void> result;
  };

  std::map<std::tuple<Number, const void*, const void*>, Number> numbers_;
  std::vector<Visit> visits_;
};

template <class Policy, class T>
using WalkOf = Walk<std::conditional_t<Holds<T, Policy>::shared, Sharing<>, std::monostate>>;

template <std::size_t I, class Children>
[[gnu::always_inline]] constexpr decltype(auto) child_at(Children&& children) {
  // Qualified, or the namespace of a child's type could supply a greedier `get`, as xtensor's does.
  if constexpr (requires { detail::get<I>(children); }) {
    return detail::pass(detail::get<I>(children));
  } else {
    return detail::pass(std::get<I>(std::forward<Children>(children)));
  }
}

template <class T, std::size_t I>
[[gnu::always_inline]] inline Path field_path(const Path& parent) {
  constexpr const std::string_view* names = names_of<T>();
  return {&parent, Named<T> ? names + I : nullptr, I};
}

/// The child in an element of a range of `T`.
template <class T, class Element>
[[gnu::always_inline]] constexpr decltype(auto) child_in(Element&& element) {
  if constexpr (Keyed<T>) {
    return detail::pass(std::get<1>(std::forward<Element>(element)));
  } else {
    return detail::pass(std::forward<Element>(element));
  }
}

inline constexpr std::string_view kNoName;

template <class T, class Element>
[[gnu::always_inline]] inline Path element_path(const Path& parent, const Element& element,
                                                std::size_t index) {
  if constexpr (Keyed<T>) {
    return {&parent, nullptr, index, static_cast<const void*>(std::addressof(element.first)),
            &append_key<typename Node<T>::Key>};
  } else {
    return {&parent, OptionalLike<T> ? &kNoName : nullptr, index};
  }
}

/// Calls `function(Index<index>())`, for an `index` below `N`.
template <class Result, std::size_t N, std::size_t I = 0, class Function>
Result with_index(std::size_t index, const Function& function) {
  if constexpr (I + 1 < N) {
    if (index != I) {
      return detail::with_index<Result, N, I + 1>(index, function);
    }
  }
  return function(Index<I>());
}

template <class T>
std::size_t checked_index(std::string_view op, const Path& path, const T& choice) {
  const std::size_t index = Node<T>::index(choice);
  if (index >= Node<T>::alternatives) {
    fail({op, ": the ", name_of<T>, " at ", place(to_string(path)), " holds no value"});
  }
  return index;
}

template <class T, class Policy>
Label label_of(std::size_t count) {
  constexpr Label::Form form = kind_of<T, Policy> == Kind::kChoice ? Label::kChoice
                               : OptionalLike<T>                   ? Label::kOptional
                                                                   : Label::kSequence;
  return [count]<class... Child>(List<Child...>) {
    constexpr std::string_view children[] = {name_of<Child>...};
    return Label{name_of<T>, form, children[form == Label::kChoice ? count : 0], count};
  }(ChildTypes<T, Policy>());
}

template <class T, class A, class B>
bool same_extent(const A& a, const B& b) {
  if (a.size() != b.size()) {
    return false;
  }
  if constexpr (Keyed<T>) {
    detail::require_comparable_keys<T>();
    auto in_a = a.begin();
    auto in_b = b.begin();
    for (std::size_t left = a.size(); left > 0; --left, ++in_a, ++in_b) {
      if (!detail::same_value<typename Node<T>::Key>((*in_a).first, (*in_b).first)) {
        return false;
      }
    }
  }
  return true;
}

template <class Range, class Keys = std::vector<std::string>>
Keys keys_as_text(const Range& range) {
  Keys keys(range.size());
  auto element = range.begin();
  for (std::string& key : keys) {
    if (!detail::append_value(key, (*element).first, "\"")) {
      key = "that cannot be printed";
    }
    ++element;
  }
  return keys;
}

/// Throws unless the children `a` of a `T` and `b` of a `U` agree in number and keys.
template <class Policy, class T, class U, class A, class B>
void require_same_extent(std::string_view op, std::size_t position, const Path& path, const A& a,
                         const B& b) {
  if (!detail::same_extent<T>(a, b)) [[unlikely]] {
    if constexpr (Keyed<T>) {
      detail::fail_on_keys(first_with(op, position), to_string(path), detail::keys_as_text(a),
                           detail::keys_as_text(b));
    } else {
      fail_on_labels(op, position, path, label_of<T, Policy>(a.size()),
                     label_of<U, Policy>(b.size()));
    }
  }
}

template <class Policy, class T, class U>
void require_same_index(std::string_view op, std::size_t position, const Path& path,
                        std::size_t index, const U& other) {
  const std::size_t other_index = detail::checked_index(op, path, other);
  if (other_index != index) {
    fail_on_labels(op, position, path, label_of<T, Policy>(index),
                   label_of<U, Policy>(other_index));
  }
}

/// Whether nodes of these types can be walked side by side, their children aside.
template <class Policy, class T, class U>
constexpr bool nodes_correspond() {
  if constexpr (kind_of<T, Policy> != kind_of<U, Policy> || Keyed<T> != Keyed<U> ||
                ChildTypes<T, Policy>::size != ChildTypes<U, Policy>::size) {
    return false;
  } else if constexpr (Keyed<T>) {
    return std::is_same_v<typename Node<T>::Key, typename Node<U>::Key>;
  } else if constexpr (!std::is_same_v<T, U> && kind_of<T, Policy> == Kind::kRecord && Named<T> &&
                       Named<U>) {
    return std::equal(names_of<T>(), names_of<T>() + ChildTypes<T, Policy>::size, names_of<U>());
  } else {
    return true;
  }
}

template <class Policy, class T, class... Others>
constexpr bool require_correspondence() {
  constexpr bool correspond = (nodes_correspond<Policy, T, Others>() && ...);
  static_assert(
      correspond,
      "tree: trees walked together must have the same type, but for that of their leaves");
  return correspond;
}

/// A class with TENDRIL_FIELDS whose listed members leave room for others.
template <class T>
concept MayOmitMembers = !Specialised<T> && Listed<T> && Unlisted<T>::may_exist;

[[noreturn, gnu::cold, gnu::noinline]] inline void fail_on_unlisted_leaf(std::string_view op,
                                                                         const Path& path,
                                                                         std::string_view name) {
  constexpr std::string_view kCause =
      " holds a tensor in a member that TENDRIL_FIELDS does not list, so it would be left out; "
      "list that member, in a Static if it is a constant";
  fail({op, ": the ", name, " at ", place(to_string(path)), kCause});
}

/// Throws if a walk of this record would pass over a leaf. A class that cannot be copied cannot be
/// asked, and is checked when it is rebuilt or saved.
template <class T>
[[gnu::always_inline]] inline void require_listed_leaves([[maybe_unused]] std::string_view op,
                                                         [[maybe_unused]] const Path& path,
                                                         [[maybe_unused]] const T& node) {
  if constexpr (MayOmitMembers<T>) {
    if (Unlisted<T>::exist(node)) [[unlikely]] {
      if constexpr (detail::all_copyable(Reachable<T, UpToHandles>())) {
        if (Unlisted<T>::hold_leaves(node)) {
          fail_on_unlisted_leaf(op, path, name_of<T>);
        }
      }
    }
  }
}

template <class T>
concept RebuiltInBraces = requires { requires NodeOf<T>::is_aggregate; };

template <class T, class Policy>
constexpr void require_replaceable_leaves() {
  if constexpr (!Specialised<T> && Listed<T>) {
    static_assert(!ListedNode<T>::template has_fixed_leaf<Policy>,
                  "tree: a const or reference member in TENDRIL_FIELDS holds a leaf, so the class "
                  "can be read but not rebuilt. Make the member a plain value");
  }
}

template <class T, class Child>
auto made_element() {
  if constexpr (Keyed<T>) {
    return std::type_identity<std::pair<typename Node<T>::Key, Child>>();
  } else {
    return std::type_identity<Child>();
  }
}

/// What `next()` gives to the `rebuild` of a range.
template <class T, class Child>
using MadeElement = typename decltype(made_element<T, Child>())::type;

[[noreturn, gnu::cold, gnu::noinline]] inline void fail_on_rebuild(std::string_view op,
                                                                   std::string_view name) {
  fail({op, ": Node::rebuild of ", name, " must call next() exactly once for each child"});
}

/// The children of a record, made in order, since the arguments of a call would not be.
template <class Indices, class... Child>
struct MadeChildren;

template <std::size_t I, class Child>
struct MadeChild {
  Child value;
};

template <std::size_t... I, class... Child>
struct MadeChildren<std::index_sequence<I...>, Child...> : MadeChild<I, Child>... {
  template <class T, class... Data>
  T rebuild(Data&&... data) {
    return NodeOf<T>::rebuild(std::forward<Data>(data)...,
                              std::move(static_cast<MadeChild<I, Child>&>(*this).value)...);
  }
};

}  // namespace tendril::tree::detail
