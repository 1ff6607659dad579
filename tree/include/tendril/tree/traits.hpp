#pragma once

// What can be known about a tree from its type.

#include <array>
#include <cstddef>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include <tendril/tree/node.hpp>
#include <tendril/tree/reflect.hpp>
#include <tendril/tree/standard_nodes.hpp>

namespace tendril::tree {

namespace detail {

template <class... T>
struct List {
  static constexpr std::size_t size = sizeof...(T);
};

enum class Kind { kLeaf, kStatic, kRecord, kRange, kChoice, kOpaque };

template <class T>
struct OwnedType {
  using Type = std::conditional_t<std::is_function_v<T>, T*, T>;
};

template <class T, std::size_t N>
struct OwnedType<T[N]> {
  using Type = std::array<typename OwnedType<T>::Type, N>;
};

/// The type that a function can return in place of a `T`.
template <class T>
using Owned = typename OwnedType<std::remove_cvref_t<T>>::Type;

/// How a traversal hands on a child: as an rvalue if it may be moved from, else as const.
template <class T>
using Passed = std::conditional_t<std::is_same_v<T, std::remove_cvref_t<T>>, T&&,
                                  const std::remove_reference_t<T>&>;

template <class T>
[[gnu::always_inline]] constexpr Passed<T> pass(T&& child) {
  return static_cast<Passed<T>>(child);
}

/// `Fields` of an object that may be moved from.
template <class... Declared>
struct MovedFields {
  Fields<Declared...> fields;
};

template <std::size_t I, class Declared>
constexpr Declared&& get_moved(const Field<I, Declared>& field) {
  return static_cast<Declared&&>(field.value);
}

template <std::size_t I, class... Declared>
constexpr auto&& get(const MovedFields<Declared...>& moved) {
  return detail::get_moved<I>(moved.fields);
}

template <class... Declared>
constexpr MovedFields<Declared...> moved(const Fields<Declared...>& fields) {
  return {fields};
}

template <class T>
struct AggregateNode {
  /// Rebuilt as `T{children...}`, which puts each child in its place with no move.
  static constexpr bool is_aggregate = true;
  static constexpr const auto& names = field_names<T>;

  // Binding without const keeps the declared types. `pass` puts it back.
  static auto children(const T& node) {
    return detail::bind_fields(const_cast<T&>(node), Index<field_count<T>>());
  }
  static auto children(T&& node) { return detail::moved(children(node)); }
};

/// The friend through which the members that `TENDRIL_FIELDS` declares are reached.
struct Access {
  template <class T>
  static auto fields(T& node) -> decltype(node.tendril_fields()) {
    return node.tendril_fields();
  }

  template <class T>
  static constexpr auto names() {
    return T::TendrilFieldNames::names;
  }

  template <class Result, class Class>
  static Class* class_of(Result (Class::*member)());

  template <class T>
  static auto lister() -> decltype(class_of(&T::tendril_fields));

  template <class T, class... Argument>
  static auto construct(Argument&&... arguments)
      -> decltype(T{std::forward<Argument>(arguments)...}) {
    return T{std::forward<Argument>(arguments)...};
  }
};

template <class T>
struct ListedNode;

template <class T>
concept Specialised = !requires { typename Node<T>::Unspecialised; };

template <class T>
concept Listed = requires { Access::lister<T>(); };

template <class T>
auto choose_node() {
  if constexpr (Specialised<T>) {
    return std::type_identity<Node<T>>();
  } else if constexpr (Listed<T>) {
    return std::type_identity<ListedNode<T>>();
  } else if constexpr (std::is_class_v<T> && !std::is_empty_v<T>) {
    return std::type_identity<std::conditional_t<Reflectable<T>, AggregateNode<T>, Node<T>>>();
  } else {
    return std::type_identity<Node<T>>();
  }
}

template <class T>
using NodeOf = typename decltype(choose_node<T>())::type;

template <class T>
using ChildrenOf = decltype(NodeOf<T>::children(std::declval<const T&>()));

template <class T>
concept Keyed = requires { typename Node<T>::Key; };

template <class T>
concept OptionalLike = requires { requires Node<T>::is_optional; };

template <class T>
concept HasData = requires(const T& node) { NodeOf<T>::data(node); };

template <class T>
using DataOf = Owned<decltype(NodeOf<T>::data(std::declval<const T&>()))>;

template <class T>
concept HasIdentity = requires(const T& node) { Node<T>::identity(node); };

template <class T>
concept CString = std::is_same_v<T, const char*>;

template <class T>
constexpr Kind classify() {
  if constexpr (Specialised<T>) {
    if constexpr (DeclaredLeaves::is_leaf<T> || requires { requires Node<T>::is_static; }) {
      return Kind::kStatic;
    } else if constexpr (requires { Node<T>::alternatives; }) {
      return Kind::kChoice;
    } else if constexpr (requires(const T& node) { Node<T>::children(node).begin(); }) {
      return Kind::kRange;
    } else {
      return requires(const T& node) { Node<T>::children(node); } ? Kind::kRecord : Kind::kOpaque;
    }
  } else if constexpr (std::is_pointer_v<T>) {
    return CString<T> || std::is_function_v<std::remove_pointer_t<T>> ? Kind::kStatic
                                                                      : Kind::kOpaque;
  } else if constexpr (std::is_scalar_v<T> || std::is_function_v<T> || std::is_empty_v<T>) {
    return Kind::kStatic;
  } else if constexpr (Listed<T>) {
    // A class that inherits its list of fields and adds members would have them skipped.
    return sizeof(*Access::lister<T>()) == sizeof(T) ? Kind::kRecord : Kind::kOpaque;
  } else {
    return Reflectable<T> ? Kind::kRecord : Kind::kOpaque;
  }
}

template <class T, class Policy>
inline constexpr Kind kind_of = [] {
  if constexpr (Policy::template is_leaf<T>) {
    return Kind::kLeaf;
  } else {
    return classify<T>();
  }
}();

/// A leaf's identity counts only if it is a declared leaf, so a policy can see every occurrence.
template <class T, class Policy>
concept Shared = HasIdentity<T> && kind_of<T, Policy> != Kind::kStatic &&
                 (kind_of<T, Policy> != Kind::kLeaf || DeclaredLeaves::is_leaf<T>);

template <template <class...> class Tuple, class... T>
List<Owned<T>...> owned_elements(const Tuple<T...>&);

template <class T, std::size_t... I>
List<Owned<decltype(Node<T>::template alternative<I>(std::declval<const T&>()))>...>
    owned_alternatives(std::index_sequence<I...>);

template <class T, Kind kKind>
auto list_children() {
  if constexpr (kKind == Kind::kRecord) {
    return decltype(detail::owned_elements(std::declval<ChildrenOf<T>>()))();
  } else if constexpr (kKind == Kind::kChoice) {
    return decltype(owned_alternatives<T>(std::make_index_sequence<Node<T>::alternatives>()))();
  } else if constexpr (kKind != Kind::kRange) {
    return List<>();
  } else if constexpr (Keyed<T>) {
    return List<Owned<decltype((*std::declval<ChildrenOf<T>>().begin()).second)>>();
  } else {
    return List<Owned<decltype(*std::declval<ChildrenOf<T>>().begin())>>();
  }
}

/// The types of a record's children or of a choice's alternatives, or that of a range's children.
template <class T, class Policy>
using ChildTypes = decltype(list_children<T, kind_of<T, Policy>>());

template <std::size_t I, class T>
T* type_of_field(const Field<I, T>*);

template <std::size_t I, class... T>
auto type_at(List<T...>) -> decltype(detail::type_of_field<I>(static_cast<Fields<T...>*>(nullptr)));

template <std::size_t I, class Types>
using TypeAt = std::remove_pointer_t<decltype(detail::type_at<I>(Types()))>;

/// The types met so far in a depth-first search, which therefore ends on recursive types too.
template <class Policy, class... T>
struct Seen {
  using Types = List<T...>;
};

template <class Visited, class... Child>
auto search_all(List<Child...> /*children*/) {
  return decltype((Visited() + ... + List<Child>()))();
}

template <class Policy, class... T, class Next>
auto operator+(Seen<Policy, T...> seen, List<Next> /*next*/) {
  if constexpr ((std::is_same_v<T, Next> || ...)) {
    return seen;
  } else {
    return detail::search_all<Seen<Policy, T..., Next>>(ChildTypes<Next, Policy>());
  }
}

/// Every type in a `T`, itself included, once each.
template <class T, class Policy>
using Reachable = typename decltype(Seen<Policy>() + List<Owned<T>>())::Types;

template <class... A, class... B>
List<A..., B...> operator|(List<A...>, List<B...>);

template <Kind kKind, class Policy, class... T>
auto select_kind(List<T...>)
    -> decltype((List<>() | ... |
                 std::conditional_t<kind_of<T, Policy> == kKind, List<T>, List<>>()));

template <class T, class Policy>
using LeafTypes = decltype(detail::select_kind<Kind::kLeaf, Policy>(Reachable<T, Policy>()));

template <class Policy, class Types>
struct Summary;

template <class Policy, class... T>
struct Summary<Policy, List<T...>> {
  static constexpr bool leaf = ((kind_of<T, Policy> == Kind::kLeaf) || ...);
  static constexpr bool opaque = ((kind_of<T, Policy> == Kind::kOpaque) || ...);
  static constexpr bool shared = (Shared<T, Policy> || ...);
  static constexpr bool bare_float =
      ((std::is_floating_point_v<T> && kind_of<T, Policy> == Kind::kStatic) || ...);
};

template <class T, class Policy>
using Holds = Summary<Policy, Reachable<T, Policy>>;

/// Whether a floating-point number is static data of `T`, outside `Static` and keys.
template <class T>
inline constexpr bool holds_bare_float = Holds<T, DeclaredLeaves>::bare_float;

template <class Leaf>
struct AlsoLeaf {
  template <class T>
  static constexpr bool is_leaf = std::is_same_v<T, Leaf> || DeclaredLeaves::is_leaf<T>;
};

/// The policy that a function's `Leaves` argument stands for: itself, or one with that leaf type.
template <class Leaves>
using PolicyOf = std::conditional_t<
    LeafPolicy<Leaves>, Leaves,
    std::conditional_t<DeclaredLeaves::is_leaf<Leaves>, DeclaredLeaves, AlsoLeaf<Leaves>>>;

template <class Opaque>
constexpr void cannot_look_into(List<Opaque> /*type*/) {
  static_assert(
      !std::is_same_v<Opaque, Opaque>,
      "tree: cannot look into this type, which might hide a leaf. List its members with "
      "TENDRIL_FIELDS, specialise tree::Node for it, or wrap it in Static to carry it unchanged");
}

/// Stops the compilation, with the culprit in the message, unless every `T` can be walked.
template <class Policy, class... T>
constexpr bool require_trees() {
  if constexpr ((Holds<T, Policy>::opaque || ...)) {
    using Opaque =
        decltype((detail::select_kind<Kind::kOpaque, Policy>(Reachable<T, Policy>()) | ...));
    detail::cannot_look_into(List<TypeAt<0, Opaque>>());
    return false;
  } else {
    return true;
  }
}

template <class T>
constexpr std::string_view unqualified_name() {
  const char* const text = __PRETTY_FUNCTION__;
  std::size_t end = 0;
  while (text[end] != '\0' && text[end] != ';') {
    ++end;
  }
  end -= text[end] == ';' ? 0 : 1;
  for (int open = 0; end > 1 && (open > 0 || text[end - 1] == '>'); --end) {
    open += (text[end - 1] == '>' ? 1 : 0) - (text[end - 1] == '<' ? 1 : 0);
  }
  return end > 1 ? last_identifier(text, end) : "value";
}

/// What messages call a `T`.
template <class T>
inline constexpr std::string_view name_of = [] {
  if constexpr (requires { Node<T>::name; }) {
    return std::string_view(Node<T>::name);
  } else {
    return std::is_arithmetic_v<T> ? std::string_view("number") : unqualified_name<T>();
  }
}();

template <class T>
concept Named = requires { NodeOf<T>::names; };

/// The names of a record's children, or null if they go by position.
template <class T>
constexpr const std::string_view* names_of() {
  if constexpr (Named<T>) {
    static_assert(std::size(NodeOf<T>::names) == decltype(list_children<T, Kind::kRecord>())::size,
                  "tree: Node::names needs one name for each child");
    return std::data(NodeOf<T>::names);
  } else {
    return nullptr;
  }
}

}  // namespace detail

/// A type that can be walked: all it holds is a leaf, static data or a node.
template <class T, class Leaves = DeclaredLeaves>
concept Tree = !std::is_void_v<T> && !detail::Holds<T, detail::PolicyOf<Leaves>>::opaque;

}  // namespace tendril::tree
