#pragma once

// The constant NodeType and ValueType of each C++ type, and how static data goes on an encoding.

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

#include <tendril/tree/structure.hpp>

namespace tendril::tree::detail {

template <class T>
struct Unwrapped {
  using Type = T;
};

template <class T>
struct Unwrapped<Static<T>> {
  using Type = std::remove_const_t<T>;
};

template <class T>
struct Stored {
  using Scalar = typename Unwrapped<T>::Type;

  static constexpr std::size_t kBytes = sizeof(Scalar);

  static constexpr ValueType::Storage storage =
      std::is_empty_v<T> && std::is_default_constructible_v<T> ? ValueType::kNothing
      : std::is_scalar_v<Scalar> && !std::is_null_pointer_v<Scalar> && !CString<Scalar> &&
              kBytes <= sizeof(std::uint64_t)
          ? ValueType::kWord
          : ValueType::kBox;

  // Bitwise, so that equal words mean interchangeable values.
  static std::uint64_t to_word(const Scalar& value) {
    std::uint64_t word = 0;
    std::memcpy(&word, static_cast<const void*>(&value), kBytes);
    return word;
  }

  static Scalar from_word(std::uint64_t word) {
    Scalar value;
    std::memcpy(static_cast<void*>(&value), &word, kBytes);
    return value;
  }

  static bool append(std::string& out, const void* stored, std::string_view quote) {
    if constexpr (storage == ValueType::kWord) {
      return detail::append_value(out, from_word(*static_cast<const std::uint64_t*>(stored)),
                                  quote);
    } else {
      return detail::append_value(out, *static_cast<const T*>(stored), quote);
    }
  }

  static bool equal(const void* a, const void* b) {
    return detail::same_value(*static_cast<const T*>(a), *static_cast<const T*>(b));
  }

  static std::size_t hash(const void* value) {
    return detail::hash_value(*static_cast<const T*>(value));
  }
};

template <class T>
inline constexpr ValueType value_type = [] {
  if constexpr (Stored<T>::storage == ValueType::kBox) {
    return ValueType{ValueType::kBox, &Stored<T>::append, &Stored<T>::equal, &Stored<T>::hash};
  } else {
    return ValueType{Stored<T>::storage, &Stored<T>::append, nullptr, nullptr};
  }
}();

inline void write_word(Encoding& encoding, std::uint64_t word) {
  if (encoding.words.empty()) {
    encoding.words.reserve(16);
  }
  encoding.words.push_back(word);
}

template <class T, class Value>
void write_value([[maybe_unused]] Encoding& encoding, [[maybe_unused]] Value&& value) {
  if constexpr (Stored<T>::storage == ValueType::kWord) {
    write_word(encoding, Stored<T>::to_word(value));
  } else if constexpr (Stored<T>::storage == ValueType::kBox) {
    write_word(encoding, encoding.boxes.size());
    encoding.boxes.push_back(
        {std::allocate_shared<T>(encoding.boxes.get_allocator(), std::forward<Value>(value)),
         &value_type<T>});
  }
}

template <class T>
decltype(auto) read_value([[maybe_unused]] const Encoding& encoding,
                          [[maybe_unused]] const std::uint64_t*& next_word) {
  if constexpr (Stored<T>::storage == ValueType::kWord) {
    return T(Stored<T>::from_word(*next_word++));
  } else if constexpr (Stored<T>::storage == ValueType::kBox) {
    return *static_cast<const T*>(encoding.boxes[*next_word++].value.get());
  } else {
    return T();
  }
}

/// A static member, because its address can be taken before it is defined, as recursive types need.
template <class T, class Policy>
struct Descriptor {
  static const NodeType type;
};

template <class Policy, class Types>
struct ChildDescriptors;

template <class Policy, class... Child>
struct ChildDescriptors<Policy, List<Child...>> {
  static const NodeType* const types[sizeof...(Child) + 1];
};

template <class Policy, class... Child>
const NodeType* const ChildDescriptors<Policy, List<Child...>>::types[sizeof...(Child) + 1] = {
    &Descriptor<Child, Policy>::type..., nullptr};

template <class T, class Policy>
constexpr NodeType describe_type() {
  constexpr Kind kind = kind_of<T, Policy>;
  using Children = ChildTypes<T, Policy>;
  NodeType type{.kind = kind,
                .holds_leaf = Holds<T, Policy>::leaf,
                .shared = Shared<T, Policy>,
                .optional = kind == Kind::kRange && OptionalLike<T>,
                .name = name_of<T>,
                .child_count = Children::size,
                .children = ChildDescriptors<Policy, Children>::types,
                .names = nullptr,
                .data = nullptr,
                .key = nullptr};
  if constexpr (kind == Kind::kStatic) {
    type.data = &value_type<T>;
  } else if constexpr (kind == Kind::kRecord || kind == Kind::kRange) {
    if constexpr (HasData<T>) {
      type.data = &value_type<DataOf<T>>;
    }
    if constexpr (kind == Kind::kRecord) {
      type.names = names_of<T>();
    } else if constexpr (Keyed<T>) {
      type.key = &value_type<typename Node<T>::Key>;
    }
  }
  return type;
}

template <class T, class Policy>
constinit const NodeType Descriptor<T, Policy>::type = describe_type<T, Policy>();

}  // namespace tendril::tree::detail
