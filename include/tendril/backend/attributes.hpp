#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <new>
#include <ostream>
#include <string>
#include <tuple>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include <tendril/tree/reflect.hpp>

namespace tendril::backend {

/// The settings of one call of a primitive: an aggregate with `==`. Each field can be streamed or
/// is an enum, and has a `std::hash`, has a `hash()` member or is a range of such values.
template <class T>
concept AttributeStruct = std::is_aggregate_v<T> && std::copy_constructible<T> &&
                          std::equality_comparable<T> && alignof(T) <= alignof(std::max_align_t);

}  // namespace tendril::backend

namespace tendril::detail {

constexpr std::size_t combine_hashes(std::size_t seed, std::size_t next) {
  return (seed ^ (seed >> 29) ^ next) * 0x9e37'79b9'7f4a'7c15;
}

template <class Field>
std::size_t hash_field(const Field& field) {
  if constexpr (requires { field.hash(); }) {
    return field.hash();
  } else if constexpr (requires { std::hash<Field>{}(field); }) {
    return std::hash<Field>{}(field);
  } else if constexpr (requires { field.index(); }) {
    return static_cast<std::size_t>(field.index());
  } else {
    std::size_t seed = 1;
    for (const auto& element : field) {
      seed = combine_hashes(seed, hash_field(element));
    }
    return seed;
  }
}

template <class Field>
void print_field(std::ostream& stream, const Field& field) {
  if constexpr (requires { stream << field; }) {
    stream << field;
  } else {
    stream << static_cast<long long>(field);
  }
}

/// What can be done with an attribute struct without knowing its type.
struct AttributeType {
  const std::type_info* id;
  std::size_t size;
  void (*copy)(void* to, const void* from);
  void (*destroy)(void* value);
  bool (*equal)(const void* a, const void* b);
  std::size_t (*hash)(const void* value);
  void (*print)(std::ostream& stream, const void* value);
};

template <backend::AttributeStruct T>
struct AttributeFunctions {
  static const T& cast(const void* value) { return *static_cast<const T*>(value); }

  static void copy(void* to, const void* from) { new (to) T(cast(from)); }
  static void destroy(void* value) { static_cast<T*>(value)->~T(); }
  static bool equal(const void* a, const void* b) { return cast(a) == cast(b); }

  static std::size_t hash(const void* value) {
    std::size_t seed = 1;
    std::apply(
        [&](const auto&... field) { ((seed = combine_hashes(seed, hash_field(field))), ...); },
        tree::detail::fields_of(cast(value)));
    return seed;
  }

  static void print(std::ostream& stream, const void* value) {
    std::size_t position = 0;
    const auto print_next = [&](const auto& field) {
      stream << (position > 0 ? ", " : "") << tree::detail::field_names<T>[position] << '=';
      print_field(stream, field);
      ++position;
    };
    std::apply([&](const auto&... field) { (print_next(field), ...); },
               tree::detail::fields_of(cast(value)));
  }

  static constexpr AttributeType kType{&typeid(T), sizeof(T), copy, destroy, equal, hash, print};
};

[[noreturn]] void throw_wrong_attributes();

class OwnedAttributes;

}  // namespace tendril::detail

namespace tendril::backend {

/// A reference to an attribute struct of any type, or to none.
class Attributes {
 public:
  constexpr Attributes() = default;

  template <AttributeStruct T>
  Attributes(const T& value) : type_(&detail::AttributeFunctions<T>::kType), value_(&value) {}

  /// Throws ValueError unless the struct is a `T`.
  template <AttributeStruct T>
  const T& as() const {
    if (type_ == nullptr || *type_->id != typeid(T)) {
      detail::throw_wrong_attributes();
    }
    return *static_cast<const T*>(value_);
  }

  std::size_t hash() const;

  /// The fields by name, such as "axis=0, keepdims=false".
  std::string to_string() const;

  bool operator==(const Attributes& other) const;

 private:
  friend detail::OwnedAttributes;

  const detail::AttributeType* type_ = nullptr;
  const void* value_ = nullptr;
};

}  // namespace tendril::backend
