#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <mutex>
#include <new>
#include <vector>

namespace tendril::detail::gpu {

/// Freed small blocks of one stream. The next user's work is queued behind the last one's, so a
/// block can be handed out again at once, which spares a small op two calls of the driver.
class BlockCache {
 public:
  static constexpr std::size_t kSmallest = 512;
  static constexpr std::size_t kLargest = std::size_t{1} << 20;

  /// It never holds more than `capacity` bytes.
  explicit BlockCache(std::size_t capacity) : capacity_(capacity) {}

  /// The size to allocate for a request, so that the block can serve its whole class later.
  std::size_t block_size(std::size_t bytes) const {
    return bytes > kLargest || capacity_ == 0 ? bytes
           : bytes < kSmallest                ? kSmallest
                                              : std::bit_ceil(bytes);
  }

  /// Null if there is no block for `bytes`.
  void* take(std::size_t bytes) {
    if (bytes > kLargest) {
      return nullptr;
    }
    const std::scoped_lock lock(mutex_);
    std::vector<void*>& blocks = class_of(bytes);
    if (blocks.empty()) {
      return nullptr;
    }
    void* block = blocks.back();
    blocks.pop_back();
    held_ -= block_size(bytes);
    return block;
  }

  /// False if the caller must free the block itself.
  bool keep(void* block, std::size_t bytes) noexcept {
    const std::scoped_lock lock(mutex_);
    if (bytes > kLargest || held_ + block_size(bytes) > capacity_) {
      return false;
    }
    try {
      class_of(bytes).push_back(block);
    } catch (const std::bad_alloc&) {
      return false;
    }
    held_ += block_size(bytes);
    return true;
  }

  /// Empties the cache, for the caller to free what it held.
  std::vector<void*> drain() {
    const std::scoped_lock lock(mutex_);
    std::vector<void*> all;
    for (const std::vector<void*>& blocks : classes_) {
      all.insert(all.end(), blocks.begin(), blocks.end());
    }
    classes_ = {};
    held_ = 0;
    return all;
  }

 private:
  std::vector<void*>& class_of(std::size_t bytes) {
    return classes_[std::bit_width(block_size(bytes) - 1)];
  }

  std::size_t capacity_;
  std::mutex mutex_;
  std::size_t held_ = 0;
  std::array<std::vector<void*>, std::bit_width(kLargest)> classes_;
};

}  // namespace tendril::detail::gpu
