#pragma once

// The members that a class's TENDRIL_FIELDS leaves out. C++ cannot name them, but they have bytes:
// those of the object that are neither padding nor part of a listed member.

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include <tendril/tree/traits.hpp>

namespace tendril::tree::detail {

/// Calls `destroy(object)`, and gives how many references to leaves that gave up. A library of
/// leaves defines it; in a program without one its address is null.
[[gnu::weak]] std::size_t count_released_leaves(void (*destroy)(void*), void* object);

/// For each byte of a `T`, the bits that count.
template <class T>
using BitMask = std::array<unsigned char, sizeof(T)>;

#if __has_builtin(__builtin_clear_padding)
template <class T>
concept KnowsPadding = !std::is_abstract_v<T>;
#else
template <class T>
concept KnowsPadding = false;
#endif

/// The bits of a `T` that are not padding, or all of them where the compiler does not tell.
template <class T>
BitMask<T> value_bits() {
  BitMask<T> bits;
  bits.fill(0xff);
#if __has_builtin(__builtin_clear_padding)
  if constexpr (KnowsPadding<T>) {
    // The builtin takes a type that is not trivial only as the address of a variable.
    Unconstructed<T> probe;
    std::memcpy(static_cast<void*>(&probe), bits.data(), sizeof(T));
    __builtin_clear_padding(&probe);
    std::memcpy(bits.data(), static_cast<const void*>(&probe), sizeof(T));
  }
#endif
  return bits;
}

/// Takes what is accounted for out of the mask of one object.
class MaskEraser {
 public:
  MaskEraser(unsigned char* mask, const void* object, std::size_t size)
      : mask_(mask), object_(static_cast<const unsigned char*>(object)), size_(size) {}

  /// A member outside the object is a reference, which is stored as its address. Given `bits`, the
  /// rest is left, since a derived class may keep members in the padding of a base.
  [[gnu::cold]] void erase_member(const void* member, std::size_t size,
                                  const unsigned char* bits = nullptr) const {
    const auto address = reinterpret_cast<std::uintptr_t>(member);
    const std::size_t offset = address - reinterpret_cast<std::uintptr_t>(object_);
    if (offset >= size_) {
      erase_pointers(address, 1);
      return;
    }
    for (std::size_t i = 0; i < size && offset + i < size_; ++i) {
      mask_[offset + i] &= static_cast<unsigned char>(bits == nullptr ? 0 : ~bits[i]);
    }
  }

  /// The first word points at the table of virtual functions, and those of further bases follow it.
  [[gnu::cold]] void erase_virtual_tables() const {
    constexpr std::size_t kMaxTableBytes = 1 << 14;
    erase_pointers(word_at(0), kMaxTableBytes);
  }

  /// Where padding is not known, it is taken to reach from the end of each listed member to the
  /// next multiple of the alignment.
  [[gnu::cold]] void erase_possible_padding(std::size_t alignment) const {
    for (std::size_t i = 1; i < size_; ++i) {
      if (i % alignment != 0 && mask_[i - 1] == 0) {
        mask_[i] = 0;
      }
    }
  }

 private:
  static constexpr std::size_t kWord = sizeof(std::uintptr_t);

  std::uintptr_t word_at(std::size_t offset) const {
    std::uintptr_t word = 0;
    std::memcpy(&word, object_ + offset, kWord);
    return word;
  }

  void erase_pointers(std::uintptr_t first, std::size_t range) const {
    for (std::size_t offset = 0; offset + kWord <= size_; offset += kWord) {
      if (mask_[offset] != 0 && word_at(offset) - first < range) {
        std::memset(mask_ + offset, 0, kWord);
      }
    }
  }

  unsigned char* mask_;
  const unsigned char* object_;
  std::size_t size_;
};

/// Whether an object of this class has been walked, and had members that it does not list.
template <class T>
inline std::atomic<bool> is_known_to_omit = false;

template <class T, class Bound = decltype(Access::fields(std::declval<T&>())),
          class Indices = std::make_index_sequence<Access::names<T>().size()>>
class Unlisted;

template <class T, class... Declared, std::size_t... I>
class Unlisted<T, Fields<Declared...>, std::index_sequence<I...>> {
 public:
  /// False if the listed members fill the class, which then costs nothing at run time.
  static constexpr bool may_exist =
      (std::is_reference_v<Declared> || ...) || (sizeof(Declared) + ... + 0) != sizeof(T);

  static bool exist([[maybe_unused]] const T& node) {
    if constexpr (may_exist) {
      return layout(node).has_unlisted;
    } else {
      return false;
    }
  }

  /// Their bytes, in order. Two objects with equal bytes have the same values in them.
  static std::string bytes([[maybe_unused]] const T& node) {
    std::string found;
    if constexpr (may_exist) {
      const Layout& known = layout(node);
      const auto* object = reinterpret_cast<const unsigned char*>(std::addressof(node));
      for (std::size_t i = 0; known.has_unlisted && i < sizeof(T); ++i) {
        if (known.mask[i] != 0) {
          found.push_back(static_cast<char>(object[i] & known.mask[i]));
        }
      }
    }
    return found;
  }

  /// Whether one of them holds a leaf: a copy of the whole then has more references to leaves than
  /// copies of the listed members have. Requires a class that can be copied.
  static bool hold_leaves(const T& node) {
    if (count_released_leaves == nullptr || !exist(node)) {
      return false;
    }
    [[maybe_unused]] const Fields<Declared...> fields = Access::fields(const_cast<T&>(node));
    return references_in<T>(node) > (references_in<Declared>(detail::get<I>(fields)) + ... + 0);
  }

 private:
  struct Layout {
    BitMask<T> mask;
    bool has_unlisted;
  };

  static const Layout& layout(const T& node) {
    static const Layout known = measure(node);
    return known;
  }

  [[gnu::cold, gnu::noinline]] static Layout measure(const T& node) {
    Layout found{value_bits<T>(), false};
    const MaskEraser eraser(found.mask.data(), std::addressof(node), sizeof(T));
    [[maybe_unused]] const Fields<Declared...> fields = Access::fields(const_cast<T&>(node));
    (erase<Declared>(eraser, detail::get<I>(fields)), ...);
    erase_link_to_owner(eraser, std::addressof(node));
    if constexpr (std::is_polymorphic_v<T>) {
      eraser.erase_virtual_tables();
    }
    if constexpr (!KnowsPadding<T>) {
      eraser.erase_possible_padding(alignof(T));
    }
    found.has_unlisted = found.mask != BitMask<T>{};
    is_known_to_omit<T>.store(found.has_unlisted, std::memory_order_relaxed);
    return found;
  }

  template <class Member, class Type = std::remove_cvref_t<Member>>
  static void erase(const MaskEraser& eraser, const std::remove_reference_t<Member>& member) {
    if constexpr (std::is_rvalue_reference_v<Member>) {
      eraser.erase_member(std::addressof(member), sizeof(Type), value_bits<Type>().data());
    } else if constexpr (std::is_reference_v<Member> || !std::is_empty_v<Type> ||
                         !KnowsPadding<T>) {
      eraser.erase_member(std::addressof(member), sizeof(Type));
    }
  }

  template <class Owned>
  static void erase_link_to_owner(const MaskEraser& eraser,
                                  const std::enable_shared_from_this<Owned>* link) {
    eraser.erase_member(link, sizeof(*link));
  }
  static void erase_link_to_owner(const MaskEraser& /*eraser*/, const void* /*node*/) {}

  template <class Member, class Type = std::remove_cvref_t<Member>>
  static std::size_t references_in([[maybe_unused]] const std::remove_reference_t<Member>& member) {
    if constexpr (std::is_lvalue_reference_v<Member> || std::is_trivially_copyable_v<Type>) {
      return 0;
    } else if constexpr (std::is_array_v<Type>) {
      std::size_t count = 0;
      for (const auto& element : member) {
        count += references_in<std::remove_extent_t<Type>>(element);
      }
      return count;
    } else {
      std::optional<Type> copy(std::in_place, member);
      return count_released_leaves(
          [](void* held) { static_cast<std::optional<Type>*>(held)->reset(); }, &copy);
    }
  }
};

}  // namespace tendril::tree::detail
