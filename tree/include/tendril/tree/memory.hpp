#pragma once

// Lets a library that flattens trees on every call keep their structures in its own pool.

#include <cstddef>
#include <memory>
#include <type_traits>

namespace tendril::tree::detail {

/// Its blocks are aligned for any scalar.
struct Memory {
  void* (*take)(std::size_t bytes);
  void (*give)(void* block, std::size_t bytes) noexcept;
};

/// Uses `operator new` if it has no memory, or for an over-aligned type.
template <class T>
struct Allocator {
  using value_type = T;
  using propagate_on_container_move_assignment = std::true_type;
  using propagate_on_container_swap = std::true_type;

  const Memory* memory = nullptr;

  Allocator() = default;
  explicit Allocator(const Memory& source) : memory(&source) {}

  template <class Other>
  Allocator(const Allocator<Other>& other) : memory(other.memory) {}

  bool is_pooled() const { return memory != nullptr && alignof(T) <= alignof(std::max_align_t); }

  T* allocate(std::size_t count) const {
    return is_pooled() ? static_cast<T*>(memory->take(count * sizeof(T)))
                       : std::allocator<T>().allocate(count);
  }

  void deallocate(T* block, std::size_t count) const noexcept {
    if (is_pooled()) {
      memory->give(block, count * sizeof(T));
    } else {
      std::allocator<T>().deallocate(block, count);
    }
  }

  bool operator==(const Allocator&) const = default;
};

}  // namespace tendril::tree::detail
