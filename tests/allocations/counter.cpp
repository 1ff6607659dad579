// Replaces `operator new`, which is why these tests are a program of their own. The array and
// nothrow forms call these.

#include "counter.hpp"

#include <atomic>
#include <cstdlib>
#include <new>

#include <absl/base/config.h>

#include "base/pool.hpp"

namespace {

constinit std::atomic<std::int64_t> calls{0};

}  // namespace

std::int64_t tendril::testing::system_allocations() {
  return calls.load() + detail::system_block_count();
}

// A sanitizer brings its own, and turns the pool's caches off.
#if !defined(ABSL_HAVE_ADDRESS_SANITIZER) && !defined(ABSL_HAVE_THREAD_SANITIZER)

void* operator new(std::size_t bytes, std::align_val_t alignment) {
  ++calls;
  const auto unit = static_cast<std::size_t>(alignment);
  if (void* block = std::aligned_alloc(unit, (bytes / unit + 1) * unit)) {
    return block;
  }
  throw std::bad_alloc();
}

void* operator new(std::size_t bytes) {
  return operator new(bytes, std::align_val_t{alignof(std::max_align_t)});
}

void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t /*bytes*/) noexcept { std::free(block); }
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept { std::free(block); }
void operator delete(void* block, std::size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept {
  std::free(block);
}

#endif
