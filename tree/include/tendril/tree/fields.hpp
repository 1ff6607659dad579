#pragma once

// TENDRIL_FIELDS, and how a class that uses it is taken apart and rebuilt.

#include <array>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <tendril/tree/error.hpp>
#include <tendril/tree/traits.hpp>
#include <tendril/tree/unlisted.hpp>

/// Makes a class a tree node whose children are the members listed. Put it after those members.
/// The class is rebuilt as a copy with those members replaced; the others are neither walked nor
/// compared. A class that cannot be copied is default-constructed instead or, failing that,
/// constructed from the members listed. It is a TreeError if a member that is not listed holds a
/// tensor, or would lose its value in a rebuilt object or in a file.
#define TENDRIL_FIELDS(...)                                                             \
  friend struct ::tendril::tree::detail::Access;                                        \
  using TendrilFieldNames [[maybe_unused]] =                                            \
      ::tendril::tree::detail::Spellings<TENDRIL_FOR_EACH(TENDRIL_QUOTE, __VA_ARGS__)>; \
  [[maybe_unused]] auto tendril_fields()                                                \
      -> ::tendril::tree::detail::Fields<TENDRIL_FOR_EACH(decltype, __VA_ARGS__)> {     \
    return decltype(tendril_fields())(                                                  \
        TENDRIL_FOR_EACH(::tendril::tree::detail::as_lvalue, __VA_ARGS__));             \
  }

// Each rescan expands one more argument; these give more than 64.
#define TENDRIL_FOR_EACH(F, ...) __VA_OPT__(TENDRIL_RESCAN_3(TENDRIL_FOR_FIRST(F, __VA_ARGS__)))
#define TENDRIL_FOR_FIRST(F, first, ...) \
  F(first) __VA_OPT__(, TENDRIL_FOR_REST TENDRIL_PARENTHESES(F, __VA_ARGS__))
#define TENDRIL_FOR_REST() TENDRIL_FOR_FIRST
#define TENDRIL_PARENTHESES ()
#define TENDRIL_RESCAN_3(...) \
  TENDRIL_RESCAN_2(TENDRIL_RESCAN_2(TENDRIL_RESCAN_2(TENDRIL_RESCAN_2(__VA_ARGS__))))
#define TENDRIL_RESCAN_2(...) \
  TENDRIL_RESCAN_1(TENDRIL_RESCAN_1(TENDRIL_RESCAN_1(TENDRIL_RESCAN_1(__VA_ARGS__))))
#define TENDRIL_RESCAN_1(...) \
  TENDRIL_RESCAN_0(TENDRIL_RESCAN_0(TENDRIL_RESCAN_0(TENDRIL_RESCAN_0(__VA_ARGS__))))
#define TENDRIL_RESCAN_0(...) __VA_ARGS__
#define TENDRIL_QUOTE(text) #text

namespace tendril::tree {

/// Lists all the fields of a base, private ones too: `TENDRIL_FIELDS(tree::base<Layer>(this),
/// gain)`. The base adds nothing to their paths.
template <class Base, class Derived>
Base&& base(Derived* derived) {
  static_assert(std::is_base_of_v<Base, Derived>, "tree::base: this is not a base of the class");
  // An rvalue reference tells a part of the object from a reference member.
  return static_cast<Base&&>(*derived);
}

namespace detail {

template <class T>
constexpr std::remove_reference_t<T>& as_lvalue(T&& field) {
  return static_cast<std::remove_reference_t<T>&>(field);
}

/// An argument of TENDRIL_FIELDS, as written.
template <std::size_t N>
struct Spelling {
  constexpr Spelling(const char (&literal)[N]) {
    for (std::size_t i = 0; i < N; ++i) {
      text[i] = literal[i];
    }
  }

  constexpr std::string_view name() const {
    return text[N - 2] == ')' ? std::string_view() : last_identifier(text, N - 1);
  }

  char text[N] = {};
};

// Names and types are declared, not deduced, so that member functions above the macro can use them.
template <Spelling... kSpelling>
struct Spellings {
  static constexpr std::array<std::string_view, sizeof...(kSpelling)> names{kSpelling.name()...};
};

/// A field that keeps the value it has in the copy, because it is const or belongs to another
/// object.
template <class Declared>
concept Fixed = std::is_lvalue_reference_v<Declared> || std::is_const_v<Declared>;

/// Stops at handles, whose copies do not copy what they refer to.
struct UpToHandles {
  template <class T>
  static constexpr bool is_leaf = HasIdentity<T> || DeclaredLeaves::is_leaf<T>;
};

// A container claims to be copyable whatever it holds, so everything in it is asked.
template <class... T>
constexpr bool all_copyable(List<T...> /*types*/) {
  return (std::is_copy_constructible_v<T> && ...);
}

template <class Declared>
void release_field(std::remove_reference_t<Declared>& field) {
  using Type = std::remove_reference_t<Declared>;
  if constexpr (Fixed<Declared>) {
    return;
  } else if constexpr (std::is_array_v<Type>) {
    for (auto& element : field) {
      detail::release_field<std::remove_extent_t<Type>>(element);
    }
  } else if constexpr (!std::is_trivially_copyable_v<Type>) {
    [[maybe_unused]] const Type released(std::move(field));
  }
}

template <class Declared, class Child>
void replace_field(std::remove_reference_t<Declared>& field, Child& child) {
  using Type = std::remove_reference_t<Declared>;
  if constexpr (Fixed<Declared>) {
    return;
  } else if constexpr (std::is_array_v<Type>) {
    for (std::size_t i = 0; i < std::extent_v<Type>; ++i) {
      detail::replace_field<std::remove_extent_t<Type>>(field[i], child[i]);
    }
  } else if constexpr (std::is_move_assignable_v<Type>) {
    field = std::move(child);
  } else if constexpr (std::is_reference_v<Declared> && Listed<Type>) {
    ListedNode<Type>::take_fields(field, child);
  } else {
    static_assert(std::is_nothrow_move_constructible_v<Type> && !std::is_reference_v<Declared>,
                  "tree: a member in TENDRIL_FIELDS must be assignable or have a noexcept move");
    std::destroy_at(std::addressof(field));
    std::construct_at(std::addressof(field), std::move(child));
  }
}

[[noreturn, gnu::cold, gnu::noinline]] inline void fail_on_reset_members(std::string_view name) {
  std::string text = "tree: ";
  text.append(name).append(
      " has members that TENDRIL_FIELDS does not list, and cannot be rebuilt as a copy, so they "
      "would lose their values; list them, in a Static if they are not trees");
  throw TreeError(text);
}

template <class T, class Bound = decltype(Access::fields(std::declval<T&>())),
          class Indices = std::make_index_sequence<Access::names<T>().size()>>
struct ListedFields;

template <class T, class... Declared, std::size_t... I>
struct ListedFields<T, Fields<Declared...>, std::index_sequence<I...>> {
  static constexpr auto names = Access::names<T>();

  template <class Policy>
  static constexpr bool has_fixed_leaf =
      ((Fixed<Declared> && Holds<Declared, Policy>::leaf) || ...);

  // Binding without const keeps the declared types. `pass` puts it back.
  static Fields<Declared...> children(const T& node) {
    return Access::fields(const_cast<T&>(node));
  }
  static MovedFields<Declared...> children(T&& node) { return {Access::fields(node)}; }

  /// A copy that holds on to none of the children. If `T` cannot be copied, the bytes of the
  /// members that are not listed, to check a new object against.
  template <class Source>
  static auto data([[maybe_unused]] Source&& node) {
    if constexpr (detail::all_copyable(Reachable<T, UpToHandles>())) {
      Uncompared<T> shell{std::forward<Source>(node)};
      [[maybe_unused]] const Fields<Declared...> fields = Access::fields(shell.value);
      (detail::release_field<Declared>(detail::get<I>(fields)), ...);
      return shell;
    } else if constexpr (Unlisted<T>::may_exist) {
      return Uncompared<std::string>{Unlisted<T>::bytes(node)};
    } else {
      return std::monostate();
    }
  }

  template <class Data, class... Child>
  static T rebuild([[maybe_unused]] Data&& data, Child&&... children) {
    if constexpr (std::is_same_v<std::remove_cvref_t<Data>, Uncompared<T>>) {
      T result(std::forward<Data>(data).value);
      replace(result, children...);
      return result;
    } else if constexpr (!(Fixed<Declared> || ...) && requires { Access::construct<T>(); }) {
      T result = Access::construct<T>();
      replace(result, children...);
      require_kept(data, &result);
      return result;
    } else {
      static_assert(
          !(std::is_lvalue_reference_v<Declared> || ...) &&
              requires { Access::construct<T>(std::forward<Child>(children)...); },
          "tree: to be rebuilt, this class needs a copy constructor, a default "
          "constructor, or one that takes the members in TENDRIL_FIELDS in order");
      if constexpr (std::is_move_constructible_v<T>) {
        T result = Access::construct<T>(std::forward<Child>(children)...);
        require_kept(data, &result);
        return result;
      } else {
        require_kept(data, nullptr);
        return Access::construct<T>(std::forward<Child>(children)...);
      }
    }
  }

  /// For a base that cannot be assigned: unlike a member, it cannot be constructed anew.
  static void take_fields(T& node, T& from) {
    [[maybe_unused]] const Fields<Declared...> fields = Access::fields(from);
    replace(node, detail::get<I>(fields)...);
  }

 private:
  /// Throws unless the members that are not listed have come out as they were. An object that
  /// cannot be moved cannot be looked at before it is returned, so its members must have been
  /// blank.
  template <class Before>
  static void require_kept(const Uncompared<Before>& before, const T* after) {
    std::string bytes;
    if constexpr (Listed<Before>) {
      bytes = Unlisted<Before>::bytes(before.value);
    } else {
      bytes = before.value;
    }
    if (bytes != (after != nullptr ? Unlisted<T>::bytes(*after) : std::string(bytes.size(), 0))) {
      fail_on_reset_members(name_of<T>);
    }
  }
  static void require_kept(std::monostate /*before*/, const T* /*after*/) {}

  template <class... Child>
  static void replace(T& node, Child&... children) {
    [[maybe_unused]] const Fields<Declared...> fields = Access::fields(node);
    (detail::replace_field<Declared>(detail::get<I>(fields), children), ...);
  }
};

template <class T>
struct ListedNode : ListedFields<T> {};

}  // namespace detail

}  // namespace tendril::tree
