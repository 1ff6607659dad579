#pragma once

// Comparing, hashing and printing static data and keys.

#include <charconv>
#include <cstddef>
#include <cstdio>
#include <string>
#include <string_view>
#include <type_traits>

#include <tendril/tree/fields.hpp>
#include <tendril/tree/static.hpp>
#include <tendril/tree/traits.hpp>

namespace tendril::tree::detail {

template <class T>
inline constexpr bool is_static_wrapper = false;

template <class T>
inline constexpr bool is_static_wrapper<Static<T>> = true;

template <class T>
inline constexpr bool is_uncompared = false;

template <class T>
inline constexpr bool is_uncompared<Uncompared<T>> = true;

template <class T>
concept HasEqual = requires(const T& value) { Node<T>::equal(value, value); };

template <class T>
concept Text = CString<T> || std::is_same_v<T, std::string> || std::is_same_v<T, std::string_view>;

template <class Policy, class T>
bool trees_equal(const T& a, const T& b);

template <class T>
constexpr bool is_comparable_data() {
  return is_static_wrapper<T> || std::is_empty_v<T> || HasEqual<T> || has_equality<T>() ||
         (classify<T>() != Kind::kStatic && Tree<T>);
}

template <Keyed T>
constexpr void require_comparable_keys() {
  static_assert(is_comparable_data<typename Node<T>::Key>(),
                "tree: the keys of this map cannot be compared with another's. Give them an "
                "operator==");
}

/// Its own `==` would take 0 for -0, and would not take a NaN for itself.
template <class T>
concept FloatContainer = std::is_floating_point_v<typename T::value_type> && Specialised<T> &&
                         classify<T>() == Kind::kRange;

/// Whether one value may stand in for the other: a NaN is itself, and 0 is not -0. What cannot be
/// compared differs.
template <class T>
bool same_value(const T& a, const T& b) {
  if constexpr (HasEqual<T>) {
    return Node<T>::equal(a, b);
  } else if constexpr (std::is_floating_point_v<T>) {
    return (a == b && __builtin_signbit(a) == __builtin_signbit(b)) ||
           (__builtin_isnan(a) && __builtin_isnan(b));
  } else if constexpr (CString<T>) {
    return a == b || (a != nullptr && b != nullptr && std::string_view(a) == b);
  } else if constexpr (is_static_wrapper<T>) {
    return a.operator->() == b.operator->() || detail::same_value(a.value(), b.value());
  } else if constexpr (std::is_empty_v<T> || is_uncompared<T>) {
    return true;
  } else if constexpr (has_equality<T>() && !FloatContainer<T>) {
    return a == b;
  } else if constexpr (classify<T>() != Kind::kStatic && Tree<T>) {
    return detail::trees_equal<DeclaredLeaves>(a, b);
  } else {
    return false;
  }
}

/// Equal for values that are `same_value`.
template <class T>
std::size_t hash_value(const T& value) {
  if constexpr (is_static_wrapper<T>) {
    return detail::hash_value(value.value());
  } else if constexpr (CString<T>) {
    return value == nullptr ? 0 : std::hash<std::string_view>()(value);
  } else if constexpr (!HasEqual<T> && !std::is_floating_point_v<T> && has_equality<T>() &&
                       requires { std::hash<T>()(value); }) {
    return std::hash<T>()(value);
  } else {
    return 0;
  }
}

// Every program that walks a tree compiles the code that builds its messages, so that code is kept
// small: it is not inlined, and leaves the digits of integers to the C library.

[[gnu::cold, gnu::noinline]] inline void append_text(std::string& out, std::string_view text) {
  out.append(text.data(), text.size());
}

template <class Number>
[[gnu::cold, gnu::noinline]] void append_number(std::string& out, Number number) {
  char digits[48];
  std::ptrdiff_t length = 0;
  if constexpr (std::is_floating_point_v<Number>) {
    length = std::to_chars(digits, digits + sizeof(digits), number).ptr - digits;
  } else if constexpr (std::is_signed_v<Number>) {
    length = std::snprintf(digits, sizeof(digits), "%lld", static_cast<long long>(number));
  } else {
    length = std::snprintf(digits, sizeof(digits), "%llu", static_cast<unsigned long long>(number));
  }
  append_text(out, {digits, static_cast<std::size_t>(length)});
}

/// Appends a number, enum or string between `quote`s. Returns false for any other value.
template <class T>
bool append_value(std::string& out, const T& value, std::string_view quote) {
  if constexpr (is_static_wrapper<T>) {
    return detail::append_value(out, value.value(), quote);
  } else if constexpr (std::is_enum_v<T>) {
    return detail::append_value(out, static_cast<std::underlying_type_t<T>>(value), quote);
  } else if constexpr (std::is_same_v<T, bool>) {
    append_text(out, value ? "true" : "false");
    return true;
  } else if constexpr (std::is_arithmetic_v<T>) {
    detail::append_number(out, +value);
    return true;
  } else if constexpr (Text<T>) {
    if constexpr (CString<T>) {
      if (value == nullptr) {
        return false;
      }
    }
    append_text(out, quote);
    append_text(out, value);
    append_text(out, quote);
    return true;
  } else {
    return false;
  }
}

}  // namespace tendril::tree::detail
