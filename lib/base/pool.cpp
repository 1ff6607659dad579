#include "base/pool.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <mutex>

#include <absl/base/config.h>
#include <sys/mman.h>

#include <tendril/runtime.hpp>

#include "base/fork_safe_mutex.hpp"
#include "base/memory_limits.hpp"
#include "base/memory_meter.hpp"
#include "base/out_of_memory.hpp"
#include "base/shared_cache.hpp"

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

std::size_t usable_bytes() {
  static const std::size_t bytes = usable_memory();
  return bytes;
}

/// A long tape of small tensors needs tens of thousands of the smallest blocks at once.
std::size_t thread_list_length(SizeClass size_class) {
  const std::size_t most = std::min<std::size_t>(1 << 20, cache_limit(usable_bytes()) / 128);
  return (bytes_of(size_class) <= 256 ? 8 * most : most) / bytes_of(size_class);
}

constinit ForkSafeMutex<SharedCache> shared_mutex;
constinit SharedCache shared_cache;
constinit std::atomic<std::int64_t> system_blocks = 0;

/// While a thread's memory is measured its cache waits here, and one without blocks or room takes
/// its place. So every block comes by the slow path, and the fast one needs no test.
constinit thread_local BlockCache* parked_cache = nullptr;

BlockCache*& own_cache() { return parked_cache != nullptr ? parked_cache : thread_state().blocks; }

/// Brings the parked cache back for one block.
class Unparked {
 public:
  Unparked() { meter_blocks(false); }
  Unparked(const Unparked&) = delete;
  Unparked& operator=(const Unparked&) = delete;
  ~Unparked() { meter_blocks(true); }
};

bool is_shared(SizeClass size_class) { return kCaching && size_class >= kFirstSharedClass; }

/// For a block that no thread's list takes.
void pass_on(void* block, SizeClass size_class) {
  if (is_shared(size_class)) {
    const std::size_t usable = usable_bytes();
    const std::scoped_lock lock(shared_mutex);
    shared_cache.give(block, size_class, usable);
  } else {
    std::free(block);
  }
}

void empty(BlockCache& cache) {
  for (SizeClass size_class = 0; size_class < BlockCache::kClasses; ++size_class) {
    BlockCache::List& list = cache.lists[size_class];
    while (void* block = list.head) {
      list.head = *static_cast<void**>(block);
      ++list.room;
      pass_on(block, size_class);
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
    thread_state().blocks_retired = true;
    empty(*cache);
    delete cache;
  }
};

void start_thread_cache() {
  auto* cache = new BlockCache;
  for (SizeClass size_class = 0; size_class < BlockCache::kClasses; ++size_class) {
    cache->lists[size_class].room = thread_list_length(size_class);
  }
  thread_state().blocks = cache;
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

void* take_fresh_block(std::size_t bytes) {
  const std::size_t wanted =
      kCaching ? bytes_of(size_class_of(bytes)) : std::max<std::size_t>(bytes, 1);
  void* block = take_from_system(wanted);
  if (block == nullptr) {
    release_cached_memory();
    block = take_from_system(wanted);
  }
  if (block == nullptr) {
    throw_out_of_memory(static_cast<double>(bytes));
  }
  return block;
}

void* take_shared_block(std::size_t bytes) {
  const std::size_t usable = usable_bytes();
  std::unique_lock lock(shared_mutex);
  void* block = shared_cache.take(size_class_of(bytes), usable);
  if (block == nullptr) {
    lock.unlock();
    block = take_fresh_block(bytes);
    lock.lock();
    shared_cache.add(size_class_of(bytes));
  }
  return block;
}

}  // namespace

void meter_blocks(bool on) {
  if (on) {
    parked_cache = std::exchange(thread_state().blocks, &no_block_cache);
  } else {
    thread_state().blocks = std::exchange(parked_cache, nullptr);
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
  if (kCaching && thread_state().blocks == &no_block_cache && !thread_state().blocks_retired) {
    start_thread_cache();
  }
  return is_shared(size_class_of(bytes)) ? take_shared_block(bytes) : take_fresh_block(bytes);
}

void give_uncached_block(void* block, SizeClass size_class) noexcept {
  if (parked_cache != nullptr) [[unlikely]] {
    const Unparked unparked;
    give_block(block, size_class);
    meter_bytes(tendril::cpu, -static_cast<std::int64_t>(bytes_of(size_class)));
  } else {
    pass_on(block, size_class);
  }
}

void throw_out_of_memory(double bytes) { throw OutOfMemory(bytes, "use smaller tensors"); }

void* take_pooled(std::size_t bytes) { return take_block(bytes); }

void give_pooled(void* block, std::size_t bytes) noexcept {
  give_block(block, size_class_of(bytes));
}

std::int64_t system_block_count() { return system_blocks.load(std::memory_order_relaxed); }

bool caches_blocks() { return kCaching; }

}  // namespace tendril::detail

void tendril::release_cached_memory() {
  detail::empty(*detail::own_cache());
  const std::scoped_lock lock(detail::shared_mutex);
  detail::shared_cache.clear();
}
