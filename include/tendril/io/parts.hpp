#pragma once

// A tree as a file sees it: a list of named tensors and fields.

#include <cstddef>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <tendril/tensor.hpp>
#include <tendril/tree/traverse.hpp>

namespace tendril::io::detail {

struct FieldType {
  enum Kind { kNone, kBool, kSigned, kUnsigned, kFloating, kString };

  Kind kind = kNone;
  std::size_t bytes = 0;
};

/// A tensor or, if it has a `field` type, a number or string as `text`.
struct Part {
  std::string name;
  Tensor tensor;
  FieldType field;
  std::string text;
  /// The file need not have it.
  bool is_optional = false;
};

/// The shortest text from which `parse_number` gives the same value.
std::string format_number(FieldType type, const void* number);

/// Returns false, and leaves `number` alone, unless the text is a value of the type.
bool parse_number(FieldType type, std::string_view text, void* number);

template <class T>
constexpr FieldType field_type() {
  if constexpr (tree::detail::is_static_wrapper<T>) {
    return field_type<std::remove_cvref_t<decltype(std::declval<T>().value())>>();
  } else if constexpr (std::is_enum_v<T>) {
    return field_type<std::underlying_type_t<T>>();
  } else if constexpr (std::is_same_v<T, bool>) {
    return {FieldType::kBool, sizeof(T)};
  } else if constexpr (std::is_floating_point_v<T>) {
    return {FieldType::kFloating, sizeof(T)};
  } else if constexpr (tendril::detail::IntegerType<T>) {
    return {std::is_signed_v<T> ? FieldType::kSigned : FieldType::kUnsigned, sizeof(T)};
  } else {
    return {tree::detail::Text<T> ? FieldType::kString : FieldType::kNone, 0};
  }
}

/// The leaf policy of files.
struct Saved {
  template <class T>
  static constexpr bool is_leaf =
      tree::DeclaredLeaves::is_leaf<T> || field_type<T>().kind != FieldType::kNone;
};

void add_tensor(std::vector<Part>& parts, const tree::detail::Path& path, const Tensor& tensor);
void add_field(std::vector<Part>& parts, const tree::detail::Path& path, FieldType type,
               std::string_view text);

struct CollectParts {
  std::vector<Part>& parts;

  template <class T>
  bool leaf(const tree::detail::Path& path, const T& value) {
    constexpr FieldType kType = field_type<T>();
    if constexpr (std::is_same_v<T, Tensor>) {
      add_tensor(parts, path, value);
    } else if constexpr (tree::detail::is_static_wrapper<T>) {
      leaf(path, value.value());
    } else if constexpr (tree::detail::CString<T>) {
      add_field(parts, path, kType, value == nullptr ? "" : value);
    } else if constexpr (kType.kind == FieldType::kString) {
      add_field(parts, path, kType, value);
    } else {
      static_assert(kType.kind != FieldType::kNone,
                    "io: the leaves of a tree in a file must be Tensors. Convert the others first, "
                    "as with as_tensors");
      add_field(parts, path, kType, format_number(kType, &value));
    }
    return true;
  }
};

template <class T>
auto parts_of(std::string_view op, const T& tensors) {
  // The type depends on `T` so that a program without files does not instantiate it.
  std::vector<std::conditional_t<true, Part, T>> parts;
  tree::detail::read<Saved, tree::detail::Reading::kLeaves>(op, CollectParts{parts}, tensors);
  return parts;
}

}  // namespace tendril::io::detail
