#pragma once

// The type of a tree whose leaves have changed type.

#include <array>
#include <type_traits>

#include <tendril/tree/fields.hpp>
#include <tendril/tree/traits.hpp>

namespace tendril::tree::detail {

struct SameLeaves {
  template <class Leaf>
  using Result = Leaf;
};

template <class T>
concept Complete = requires { sizeof(T); };

template <class T>
concept Rebinds = requires { List<typename Node<T>::template Rebind<std::type_identity_t>>(); };

/// Gives the type of a tree after each `Leaf` in it has become a `Change::Result<Leaf>`.
template <class Policy, class Change>
struct Rebinder {
  template <class T>
  static constexpr bool changes_itself() {
    if constexpr (kind_of<T, Policy> == Kind::kLeaf) {
      return !std::is_same_v<typename Change::template Result<T>, T>;
    } else {
      return requires { requires Node<T>::borrows; };
    }
  }

  template <class... T>
  static constexpr bool any_changes(List<T...> /*types*/) {
    return (changes_itself<T>() || ...);
  }

  template <class T>
  struct Rebound;

  template <class T>
  using Map = typename Rebound<Owned<T>>::Type;

  // A template's argument need not be a tree: it may be a tag that is never defined.
  template <class T>
  static auto rebind_argument() {
    if constexpr (Complete<T> && std::is_same_v<T, std::decay_t<T>>) {
      return std::type_identity<Map<T>>();
    } else {
      return std::type_identity<T>();
    }
  }

  template <class T>
  using Argument = typename decltype(rebind_argument<T>())::type;

  template <template <class...> class Template, class... T>
  static std::type_identity<Template<Argument<T>...>> rebind_template(List<Template<T...>>);

  template <template <class, auto, auto...> class Template, class T, auto kFirst, auto... kRest>
  static std::type_identity<Template<Argument<T>, kFirst, kRest...>> rebind_template(
      List<Template<T, kFirst, kRest...>>);

  template <class T>
  static auto rebind() {
    if constexpr (kind_of<T, Policy> == Kind::kLeaf) {
      return std::type_identity<typename Change::template Result<T>>();
    } else if constexpr (!any_changes(Reachable<T, Policy>())) {
      return std::type_identity<T>();
    } else if constexpr (Rebinds<T>) {
      return std::type_identity<typename Node<T>::template Rebind<Map>>();
    } else if constexpr (requires { rebind_template(List<T>()); }) {
      return decltype(rebind_template(List<T>()))();
    } else {
      // The type is fixed, so the new leaves will have to convert to the old.
      return std::type_identity<T>();
    }
  }

  template <class T>
  struct Rebound {
    using Type = typename decltype(rebind<T>())::type;
  };
};

template <class T, class Policy, class Change = SameLeaves>
using Rebound = typename Rebinder<Policy, Change>::template Map<T>;

}  // namespace tendril::tree::detail
