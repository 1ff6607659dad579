#pragma once

// A tree as a file sees it: named tensors and fields, and what else loading must know of it.

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <tendril/detail/settable.hpp>
#include <tendril/io/members.hpp>
#include <tendril/tensor.hpp>
#include <tendril/tree/walk.hpp>

namespace tendril::io::detail {

struct FieldType {
  enum Kind { kNone, kBool, kSigned, kUnsigned, kFloating, kString, kShape };

  Kind kind = kNone;
  std::size_t bytes = 0;
};

/// The shortest text from which `parse_number` gives the same value.
std::string format_number(FieldType type, const void* number);

// These return false, and leave their result alone, unless the text is a value of the type.
bool parse_number(FieldType type, std::string_view text, void* number);
bool parse_shape(std::string_view text, Shape& shape);

template <class T>
concept SavedAsField = requires(const T& value) { AsField<T>::value(value); };

template <class T>
using FieldOf = decltype(AsField<T>::value(std::declval<const T&>()));

template <class T>
constexpr FieldType field_type() {
  if constexpr (SavedAsField<T>) {
    return field_type<FieldOf<T>>();
  } else if constexpr (std::is_enum_v<T>) {
    return field_type<std::underlying_type_t<T>>();
  } else if constexpr (std::is_same_v<T, bool>) {
    return {FieldType::kBool, sizeof(T)};
  } else if constexpr (std::is_floating_point_v<T>) {
    return {FieldType::kFloating, sizeof(T)};
  } else if constexpr (tendril::detail::IntegerType<T>) {
    return {std::is_signed_v<T> ? FieldType::kSigned : FieldType::kUnsigned, sizeof(T)};
  } else if constexpr (std::is_same_v<T, Shape>) {
    return {FieldType::kShape, 0};
  } else {
    return {tree::detail::Text<T> ? FieldType::kString : FieldType::kNone, 0};
  }
}

/// A value that a file keeps as text.
template <class T>
concept Field = field_type<T>().kind != FieldType::kNone;

/// A view of a string, for one, has nowhere to keep another.
template <class T>
concept RestorableField = Field<T> && (SavedAsField<T> ? requires {
                            requires std::is_constructible_v<T, FieldOf<T>>;
                          } : !tree::detail::Text<T> || std::is_same_v<T, std::string>);

template <Field T>
std::string field_text(const T& value) {
  if constexpr (SavedAsField<T>) {
    return detail::field_text(AsField<T>::value(value));
  } else if constexpr (std::is_same_v<T, Shape>) {
    return tendril::to_string(value);
  } else if constexpr (tree::detail::CString<T>) {
    return value == nullptr ? "" : value;
  } else if constexpr (tree::detail::Text<T>) {
    return std::string(value);
  } else {
    return format_number(field_type<T>(), &value);
  }
}

/// A pointer in a `Static`. It may lead back into the tree, or to a type that is not complete, so
/// it is followed only to a tensor.
template <class T>
inline constexpr bool kIsLink = false;
template <class T>
inline constexpr bool kIsLink<std::shared_ptr<T>> = !std::is_same_v<const T, const Tensor>;
template <class T, class Deleter>
inline constexpr bool kIsLink<std::unique_ptr<T, Deleter>> = true;

template <class T>
using HeldBy = std::remove_cvref_t<decltype(std::declval<T>().value())>;

/// Whether this is a `Static` with something in it that a file might keep.
template <class T>
constexpr bool is_saved_static() {
  using tree::detail::Kind;
  if constexpr (!requires { requires tree::detail::is_static_wrapper<T> && !kIsLink<HeldBy<T>>; }) {
    return false;
  } else if constexpr (Field<HeldBy<T>> || std::is_same_v<HeldBy<T>, Tensor>) {
    return true;
  } else {
    constexpr Kind kKind = tree::detail::classify<HeldBy<T>>();
    return kKind != Kind::kStatic && kKind != Kind::kOpaque;
  }
}

/// The leaf policy of files.
struct Saved {
  template <class T>
  static constexpr bool is_leaf =
      tree::DeclaredLeaves::is_leaf<T> || Field<T> || is_saved_static<T>();
};

/// The same, with settable handles as leaves. They stay as they are, and are set through.
using Restored = tendril::detail::UpToSettable<Saved>;

/// The same inside a `Static`, where what cannot be looked into is carried along.
struct InStatic {
  template <class T>
  static constexpr bool is_leaf = [] {
    if constexpr (kIsLink<T>) {
      return true;
    } else {
      return Restored::is_leaf<T> || tree::detail::classify<T>() == tree::detail::Kind::kOpaque;
    }
  }();
};

template <class T>
constexpr bool rebuilds_in_static() {
  if constexpr (tree::detail::Listed<T> && !tree::detail::Specialised<T> && !InStatic::is_leaf<T>) {
    return std::is_copy_constructible_v<T> &&
           !tree::detail::ListedNode<T>::template has_fixed_leaf<InStatic>;
  } else {
    return std::is_copy_constructible_v<T> && !requires { requires tree::Node<T>::borrows; };
  }
}

template <class... T>
constexpr bool all_rebuild_in_static(tree::detail::List<T...> /*types*/) {
  return (rebuilds_in_static<T>() && ...);
}

/// A `Static` whose value can be made again with other tensors and fields.
template <class T>
concept RestorableStatic =
    is_saved_static<T>() &&
    detail::all_rebuild_in_static(tree::detail::Reachable<HeldBy<T>, InStatic>());

/// What a part has from the nodes above it.
struct Treatment {
  Role role = Role::kState;
  /// It cannot be assigned to, so a file must agree with it.
  bool is_fixed = false;
  /// It is inside a `Static`, so a file need not have it.
  bool is_static = false;

  /// The treatment of the member `name` of a layer.
  Treatment of_member(std::span<const LayerMember> members, std::string_view name) const;
};

/// A settable handle, without its type.
struct Handle {
  std::shared_ptr<const void> copy;
  void (*set)(const void* copy, const Tensor& value) = nullptr;
  /// The same for all handles to one tensor, or null.
  const void* identity = nullptr;
  /// It has no tensor only because that was taken out.
  bool was_popped = false;
  /// Its `Kind` is newer than some files, which therefore need not have it.
  bool may_be_missing = false;
};

/// A tensor or, if it has a `field` type, a value as `text`. A handle is one at each of its places.
struct Part {
  std::string name;
  Tensor tensor = {};
  FieldType field = {};
  std::string text = {};
  Treatment treatment = {};
  Handle handle = {};
};

/// Everything that `save` and `load_into` need to know of a tree.
struct Inventory {
  /// A shared pointer that was reached before, at `first`.
  struct Repeat {
    std::string name;
    std::string first;
  };

  struct Layer {
    std::string name;
    std::span<const LayerMember> members;
  };

  /// A container that can hold fields.
  struct Container {
    std::string name;
    /// The position in `parts` at which each element begins, and then that at which the last ends.
    std::vector<std::size_t> bounds;
  };

  /// A fact about a node that loading cannot change, so a file must agree with it.
  struct Fact {
    enum Kind { kAlternative, kData };

    Kind kind;
    std::string name;
    std::string text;
  };

  Inventory();
  Inventory(Inventory&& other) noexcept;
  ~Inventory();

  void add_tensor(const tree::detail::Path& path, const Treatment& treatment, Tensor tensor,
                  Handle handle = {});
  void add_field(const tree::detail::Path& path, const Treatment& treatment, FieldType type,
                 std::string text);
  void add_repeat(const tree::detail::Path& path, const std::string& first);
  void add_layer(const tree::detail::Path& path, std::span<const LayerMember> members);
  void add_container(const tree::detail::Path& path, std::vector<std::size_t> bounds);
  void add_fact(const tree::detail::Path& path, Fact::Kind kind, std::string text);

  std::vector<Part> parts;
  std::vector<Repeat> repeats;
  std::vector<Layer> layers;
  std::vector<Container> containers;
  std::vector<Fact> facts;
};

}  // namespace tendril::io::detail
