#pragma once

#include <cstddef>
#include <vector>

// The pool that tensors come from, for the lists that each call of a transform makes.

namespace tendril::detail {

/// Aligned to 64 bytes. Throws `std::bad_alloc` if the memory cannot be had.
void* take_pooled(std::size_t bytes);
void give_pooled(void* block, std::size_t bytes) noexcept;

template <class T>
struct PoolAllocator {
  using value_type = T;

  PoolAllocator() = default;

  template <class Other>
  PoolAllocator(const PoolAllocator<Other>& /*other*/) {}

  T* allocate(std::size_t count) { return static_cast<T*>(take_pooled(sizeof(T[1]) * count)); }
  void deallocate(T* block, std::size_t count) noexcept {
    give_pooled(static_cast<void*>(block), sizeof(T[1]) * count);
  }

  friend bool operator==(PoolAllocator, PoolAllocator) { return true; }
};

template <class T>
using PooledVector = std::vector<T, PoolAllocator<T>>;

}  // namespace tendril::detail
