#include "core/pool.hpp"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <new>

#include <absl/base/config.h>
#include <sys/mman.h>
#include <unistd.h>

#include <tendril/runtime.hpp>

#include "core/fork_safe_mutex.hpp"
#include "core/memory_meter.hpp"

namespace tendril::detail {

constinit BlockCache no_block_cache{};

namespace {

#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER)
constexpr bool kCaching = false;
#else
constexpr bool kCaching = true;
#endif

constexpr std::size_t kLargestBlock = std::size_t{1} << 46;
constexpr std::size_t kHugePage = 2 << 20;

/// Below this, malloc's own reuse is good enough. Above it, malloc gives pages back to the system,
/// and faulting them in again costs more than the arithmetic on them.
constexpr SizeClass kFirstSharedClass = size_class_of(32 << 10);

constexpr std::size_t bytes_of(SizeClass size_class) {
  if (size_class < 16) {
    return (std::size_t{size_class} + 1) * 64;
  }
  const std::size_t step = size_class - 16U;
  return (5 + step % 4) << (8 + step / 4);
}

static_assert(bytes_of(size_class_of(1025)) == 1280 && bytes_of(size_class_of(4096)) == 4096);

/// A long tape of small tensors needs tens of thousands of the smallest blocks at once.
constexpr std::size_t thread_list_length(SizeClass size_class) {
  return (bytes_of(size_class) <= 256 ? 8 << 20 : 1 << 20) / bytes_of(size_class);
}

std::size_t shared_byte_limit() {
  static const std::size_t limit =
      std::min(std::size_t{2} << 30, static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) / 8 *
                                         static_cast<std::size_t>(sysconf(_SC_PAGESIZE)));
  return limit;
}

/// The large free blocks of all threads, oldest first. It has no destructor, so tensors may still
/// be freed while the process exits.
class SharedCache {
 public:
  void* take(SizeClass size_class) {
    const std::scoped_lock lock(mutex_);
    for (std::size_t i = count_; i-- > 0;) {
      if (entries_[i].size_class == size_class) {
        return remove(i);
      }
    }
    return nullptr;
  }

  void give(void* block, SizeClass size_class) {
    const std::size_t limit = shared_byte_limit();
    if (bytes_of(size_class) > limit) {
      std::free(block);
      return;
    }
    const std::scoped_lock lock(mutex_);
    while (count_ == entries_.size() || bytes_ + bytes_of(size_class) > limit) {
      std::free(remove(0));
    }
    entries_[count_++] = {block, size_class};
    bytes_ += bytes_of(size_class);
  }

  void clear() {
    const std::scoped_lock lock(mutex_);
    while (count_ > 0) {
      std::free(remove(count_ - 1));
    }
  }

 private:
  struct Entry {
    void* block = nullptr;
    SizeClass size_class = 0;
  };

  void* remove(std::size_t i) {
    const Entry entry = entries_[i];
    std::copy(entries_.data() + i + 1, entries_.data() + count_, entries_.data() + i);
    --count_;
    bytes_ -= bytes_of(entry.size_class);
    return entry.block;
  }

  ForkSafeMutex<SharedCache> mutex_;
  std::array<Entry, 1024> entries_{};
  std::size_t count_ = 0;
  std::size_t bytes_ = 0;
};

constinit SharedCache shared_cache;
constinit std::atomic<std::int64_t> system_blocks = 0;

/// While a thread's memory is measured its cache waits here, and one without blocks or room takes
/// its place. So every block comes by the slow path, and the fast one needs no test.
constinit thread_local BlockCache* parked_cache = nullptr;

BlockCache*& own_cache() { return parked_cache != nullptr ? parked_cache : thread_state.blocks; }

/// Brings the parked cache back for one block.
class Unparked {
 public:
  Unparked() { meter_blocks(false); }
  Unparked(const Unparked&) = delete;
  Unparked& operator=(const Unparked&) = delete;
  ~Unparked() { meter_blocks(true); }
};

void empty(BlockCache& cache) {
  for (BlockCache::List& list : cache.lists) {
    while (void* block = list.head) {
      list.head = *static_cast<void**>(block);
      ++list.room;
      std::free(block);
    }
  }
}

/// Frees a thread's cache when the thread ends. Blocks freed later bypass it.
struct CacheRetirement {
  CacheRetirement() = default;
  CacheRetirement(const CacheRetirement&) = delete;
  CacheRetirement& operator=(const CacheRetirement&) = delete;

  ~CacheRetirement() {
    BlockCache* cache = std::exchange(own_cache(), &no_block_cache);
    thread_state.blocks_retired = true;
    empty(*cache);
    delete cache;
  }
};

void start_thread_cache() {
  auto* cache = new BlockCache;
  for (SizeClass size_class = 0; size_class < BlockCache::kClasses; ++size_class) {
    cache->lists[size_class].room = thread_list_length(size_class);
  }
  thread_state.blocks = cache;
  static thread_local const CacheRetirement retirement;
}

void* take_from_system(std::size_t bytes) {
  void* block = nullptr;
  const bool huge = bytes >= 2 * kHugePage;
  if (posix_memalign(&block, huge ? kHugePage : kBlockAlignment, bytes) != 0) {
    return nullptr;
  }
#ifdef MADV_HUGEPAGE
  if (huge) {
    madvise(block, bytes, MADV_HUGEPAGE);
  }
#endif
  system_blocks.fetch_add(1, std::memory_order_relaxed);
  return block;
}

class OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(double bytes) {
    std::snprintf(message_.data(), message_.size(),
                  "out of memory: could not allocate %.0f bytes; use smaller tensors", bytes);
  }

  const char* what() const noexcept override { return message_.data(); }

 private:
  std::array<char, 112> message_{};
};

}  // namespace

void meter_blocks(bool on) {
  if (on) {
    parked_cache = std::exchange(thread_state.blocks, &no_block_cache);
  } else {
    thread_state.blocks = std::exchange(parked_cache, nullptr);
  }
}

void* take_uncached_block(std::size_t bytes) {
  if (parked_cache != nullptr) [[unlikely]] {
    const Unparked unparked;
    void* block = take_block(bytes);
    meter_bytes(tendril::cpu, static_cast<std::int64_t>(bytes_of(size_class_of(bytes))));
    return block;
  }
  if (bytes > kLargestBlock) {
    throw_out_of_memory(static_cast<double>(bytes));
  }
  const SizeClass size_class = size_class_of(bytes);
  void* block = nullptr;
  if (kCaching && thread_state.blocks == &no_block_cache && !thread_state.blocks_retired) {
    start_thread_cache();
  }
  if (kCaching && size_class >= kFirstSharedClass) {
    block = shared_cache.take(size_class);
  }
  const std::size_t wanted = kCaching ? bytes_of(size_class) : std::max<std::size_t>(bytes, 1);
  if (block == nullptr) {
    block = take_from_system(wanted);
  }
  if (block == nullptr) {
    release_cached_memory();
    block = take_from_system(wanted);
  }
  if (block == nullptr) {
    throw_out_of_memory(static_cast<double>(bytes));
  }
  return block;
}

void give_uncached_block(void* block, SizeClass size_class) noexcept {
  if (parked_cache != nullptr) [[unlikely]] {
    const Unparked unparked;
    give_block(block, size_class);
    meter_bytes(tendril::cpu, -static_cast<std::int64_t>(bytes_of(size_class)));
  } else if (kCaching && size_class >= kFirstSharedClass) {
    shared_cache.give(block, size_class);
  } else {
    std::free(block);
  }
}

void throw_out_of_memory(double bytes) { throw OutOfMemory(bytes); }

void* take_pooled(std::size_t bytes) { return take_block(bytes); }

void give_pooled(void* block, std::size_t bytes) noexcept {
  give_block(block, size_class_of(bytes));
}

std::int64_t system_block_count() { return system_blocks.load(std::memory_order_relaxed); }

bool caches_blocks() { return kCaching; }

}  // namespace tendril::detail

void tendril::release_cached_memory() {
  detail::empty(*detail::own_cache());
  detail::shared_cache.clear();
}
