#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include <tendril/detail/pooled.hpp>

#include "base/thread_state.hpp"

// Memory comes in blocks of fixed size classes, aligned to 64 bytes. Each block is an allocation of
// its own, so any thread may free it into its own cache, even after its maker has ended.

namespace tendril::detail {

inline constexpr std::size_t kBlockAlignment = 64;

using SizeClass = std::uint8_t;

/// Steps of 64 bytes up to 1024, then four steps to each doubling.
constexpr SizeClass size_class_of(std::size_t bytes) {
  const std::size_t last = bytes - (bytes != 0 ? 1 : 0);
  if (last < 1024) {
    return static_cast<SizeClass>(last / 64);
  }
  const auto doubling = static_cast<std::size_t>(std::bit_width(last)) - 1;
  return static_cast<SizeClass>(16 + (doubling - 10) * 4 + ((last >> (doubling - 2)) & 3));
}

/// A thread's free lists. A free block's first word points at the next.
struct BlockCache {
  static constexpr SizeClass kClasses = size_class_of(320 << 10) + 1;

  struct List {
    void* head = nullptr;
    std::size_t room = 0;
  };

  std::array<List, kClasses> lists;
};

/// Empty and without room: the cache of a thread that has not needed one yet, or is ending.
extern constinit BlockCache no_block_cache;

void* take_uncached_block(std::size_t bytes);
void give_uncached_block(void* block, SizeClass size_class) noexcept;

/// Throws `std::bad_alloc` if the memory cannot be had.
inline void* take_block(std::size_t bytes) {
  const SizeClass size_class = size_class_of(bytes);
  if (size_class < BlockCache::kClasses) [[likely]] {
    BlockCache::List& list = thread_state().blocks->lists[size_class];
    if (void* block = list.head) [[likely]] {
      list.head = *static_cast<void**>(block);
      ++list.room;
      return block;
    }
  }
  return take_uncached_block(bytes);
}

inline void give_block(void* block, SizeClass size_class) noexcept {
  if (size_class < BlockCache::kClasses) [[likely]] {
    BlockCache::List& list = thread_state().blocks->lists[size_class];
    if (list.room > 0) [[likely]] {
      *static_cast<void**>(block) = list.head;
      list.head = block;
      --list.room;
      return;
    }
  }
  give_uncached_block(block, size_class);
}

/// Throws a `std::bad_alloc` whose message gives the size.
[[noreturn]] void throw_out_of_memory(double bytes);

/// How many blocks this process has taken from the system, for tests of the caches.
std::int64_t system_block_count();

/// False under sanitizers, which must see each block's real life.
bool caches_blocks();

/// Uninitialised working memory from the pool, aligned to 64 bytes.
class Scratch {
 public:
  explicit Scratch(std::size_t bytes)
      : memory_(take_block(bytes)), size_class_(size_class_of(bytes)) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { give_block(memory_, size_class_); }

  template <class T>
  T* as() const {
    return static_cast<T*>(memory_);
  }

 private:
  void* memory_;
  SizeClass size_class_;
};

}  // namespace tendril::detail
