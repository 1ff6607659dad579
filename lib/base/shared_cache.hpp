#pragma once

#include <array>
#include <cstddef>
#include <limits>

#include "base/pool.hpp"

namespace tendril::detail {

constexpr std::size_t bytes_of(SizeClass size_class) {
  if (size_class < 16) {
    return (std::size_t{size_class} + 1) * 64;
  }
  const std::size_t step = size_class - 16U;
  return (5 + step % 4) << (8 + step / 4);
}

static_assert(bytes_of(size_class_of(1025)) == 1280 && bytes_of(size_class_of(4096)) == 4096);

/// The most that is kept of freed large blocks in a process that may use `usable` bytes.
constexpr std::size_t cache_limit(std::size_t usable) {
  return usable / 8 < std::size_t{2} << 30 ? usable / 8 : std::size_t{2} << 30;
}

/// The large free blocks of all threads, oldest first. The caller locks it. It has no destructor,
/// so tensors may still be freed while the process exits.
///
/// Note [The size of the cache]. Before the system is asked for a block, old ones are dropped until
/// the blocks in use and in the cache together are little more than the most that was ever in use.
/// So a tensor that keeps growing leaves no trail of sizes. A loop, however, may need more than its
/// peak, since its phases use different sizes. That shows when a size is wanted soon after it was
/// dropped, and earns the cache room for that block, up to as much again as the peak.
class SharedCache {
 public:
  /// A block of this class, or null after making room for a new one, which `add` then announces.
  void* take(SizeClass size_class, std::size_t usable);

  /// Counts a block as in use.
  void add(SizeClass size_class);

  /// Keeps or frees a block that was in use.
  void give(void* block, SizeClass size_class, std::size_t usable);

  /// Frees all blocks, and forgets the peak.
  void clear();

 private:
  struct Entry {
    void* block = nullptr;
    SizeClass size_class = 0;
  };

  void make_room(SizeClass size_class, std::size_t usable);
  void drop_oldest();
  void* remove(std::size_t i);

  std::array<Entry, 1024> entries_{};
  std::size_t count_ = 0;

  // All of these are in bytes.
  std::size_t cached_ = 0;
  std::size_t in_use_ = 0;
  std::size_t peak_ = 0;
  std::size_t earned_ = 0;
  std::size_t dropped_ = 0;
  /// `dropped_` just after the last drop of each class, or 0.
  std::array<std::size_t, std::numeric_limits<SizeClass>::max() + 1> dropped_at_{};
};

}  // namespace tendril::detail
