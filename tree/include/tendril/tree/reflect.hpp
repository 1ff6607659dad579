#pragma once

// The fields of an aggregate and their names, with no registration.

#include <array>
#include <cstddef>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include <tendril/tree/bind.hpp>

namespace tendril::tree::detail {

/// Stands for the initialiser of any field of `Owner`. It is `const&&`, so that a field's own
/// converting constructor wins where there is one. It has a body because a function of a local
/// type must, and is never called.
template <class Owner>
struct AnyField {
  template <class T>
    requires(!std::is_same_v<T, Owner> && !std::is_union_v<T>)
  operator T() const&& {
    __builtin_unreachable();
  }
};

template <class Owner>
struct AnyBase {
  template <class T>
    requires(std::is_base_of_v<T, Owner> && !std::is_same_v<T, Owner>)
  operator T() const&&;
};

template <class T, std::size_t>
using Repeat = T;

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#pragma GCC diagnostic ignored "-Wmissing-braces"
#pragma GCC diagnostic ignored "-Wconversion"

template <class T, std::size_t... I>
constexpr bool takes_in_braces(std::index_sequence<I...> /*fields*/) {
  return requires { T{Repeat<AnyField<T>, I>()...}; };
}

// Parentheses do not spread initialisers over the parts of a C array or a union, as braces do.
template <class T, std::size_t... I>
constexpr bool takes_in_parentheses(std::index_sequence<I...> /*fields*/) {
  return requires { T(Repeat<AnyField<T>, I>()...); };
}

template <class T, std::size_t... I>
constexpr bool starts_with_base(std::index_sequence<I...> /*other_fields*/) {
  return requires { T{AnyBase<T>(), Repeat<AnyField<T>, I>()...}; };
}

#pragma GCC diagnostic pop

inline constexpr std::size_t kUncountable = kMaxFields + 1;

/// The most initialisers that `T` takes. Too few fail too, if a field has no default constructor.
template <class T, std::size_t N = 1, bool kTookFewer = false>
constexpr std::size_t count_initialisers() {
  constexpr bool takes = takes_in_braces<T>(std::make_index_sequence<N>());
  if constexpr (kTookFewer && !takes) {
    return N - 1;
  } else if constexpr (N > kMaxFields) {
    return kUncountable;
  } else {
    return count_initialisers<T, N + 1, takes>();
  }
}

template <class Bound>
inline constexpr bool all_values = false;

template <class... Declared>
inline constexpr bool all_values<Fields<Declared...>> =
    !std::disjunction_v<std::is_reference<Declared>...>;

template <class T, std::size_t N>
constexpr bool binds_as_values() {
  if constexpr (N == kUncountable) {
    return false;
  } else if constexpr (takes_in_parentheses<T>(std::make_index_sequence<N>()) &&
                       !starts_with_base<T>(std::make_index_sequence<N - 1>())) {
    return all_values<decltype(detail::bind_fields(std::declval<T&>(), Index<N>()))>;
  }
  return false;
}

template <class T>
constexpr std::size_t count_fields() {
  if constexpr (!std::is_class_v<T> || !std::is_aggregate_v<T>) {
    return kUncountable;
  } else if constexpr (std::is_empty_v<T>) {
    return 0;
  } else {
    constexpr std::size_t count = count_initialisers<T>();
    return binds_as_values<T, count>() ? count : kUncountable;
  }
}

template <class T>
inline constexpr std::size_t field_count = count_fields<std::remove_cv_t<T>>();

/// An aggregate of at most 64 fields, with no base, C array, reference, union or bit-field.
template <class T>
concept Reflectable = field_count<T> != kUncountable;

/// A tuple of references to the fields of `aggregate`, in order.
template <Reflectable T>
constexpr auto fields_of(T& aggregate) {
  const auto fields = detail::bind_fields(aggregate, Index<field_count<T>>());
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    return std::tie(detail::get<I>(fields)...);
  }(std::make_index_sequence<field_count<T>>());
}

/// Gives the fields of a `T` constant addresses without constructing one.
template <class T>
union Unconstructed {
  constexpr Unconstructed() : nothing() {}
  constexpr ~Unconstructed() {}  // NOLINT(modernize-use-equals-default): that would delete it.

  char nothing;
  T object;
};

template <class T>
inline constexpr Unconstructed<T> unconstructed;

constexpr bool is_identifier_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
         static_cast<unsigned char>(c) >= 0x80;
}

/// The last identifier in `text`, which must hold one.
constexpr std::string_view last_identifier(const char* text, std::size_t end) {
  while (!is_identifier_character(text[end - 1])) {
    --end;
  }
  std::size_t begin = end;
  while (begin > 0 && is_identifier_character(text[begin - 1])) {
    --begin;
  }
  return {text + begin, end - begin};
}

// The compiler spells out the address, which ends with the field's name.
template <auto kAddress>
constexpr auto name_at() {
  return last_identifier(__PRETTY_FUNCTION__, sizeof(__PRETTY_FUNCTION__) - 1);
}

template <class T, std::size_t... I>
constexpr std::array<std::string_view, sizeof...(I)> name_fields(
    std::index_sequence<I...> /*fields*/) {
  return {name_at<__builtin_addressof(
      detail::get<I>(detail::bind_fields(unconstructed<T>.object, Index<sizeof...(I)>())))>()...};
}

/// The names of the fields of `T`, in order.
template <Reflectable T>
inline constexpr std::array<std::string_view, field_count<T>> field_names =
    name_fields<std::remove_cv_t<T>>(std::make_index_sequence<field_count<T>>());

}  // namespace tendril::tree::detail
