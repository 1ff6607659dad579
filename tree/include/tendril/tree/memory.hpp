#pragma once

// Lets a library that flattens trees on every call keep their structures in its own pool.

#include <cstddef>
#include <new>
#include <type_traits>

namespace tendril::tree::detail {

struct Memory {
  void* (*take)(std::size_t bytes);
  void (*give)(void* block, std::size_t bytes) noexcept;
};

/// Uses `operator new` if it has no memory.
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

  T* allocate(std::size_t count) const {
    const std::size_t bytes = count * sizeof(T);
    return static_cast<T*>(memory != nullptr ? memory->take(bytes) : ::operator new(bytes));
  }

  void deallocate(T* block, std::size_t count) const noexcept {
    if (memory != nullptr) {
      memory->give(block, count * sizeof(T));
    } else {
      ::operator delete(block);
    }
  }

  bool operator==(const Allocator&) const = default;
};

}  // namespace tendril::tree::detail
