// Each thread is a fiber. A warp runs as far as the next `__syncthreads` before another starts, and
// within it each lane as far as the next shuffle. So no thread sees what another has written unless
// a barrier makes it wait, or it happens to come later; running backwards covers that case.

#include "grid.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <vector>

#include "fiber.hpp"

#if defined(TENDRIL_EMULATION_IS_SANITIZED)
#include <sanitizer/asan_interface.h>
#endif

dim3 threadIdx;
dim3 blockIdx;
dim3 blockDim;
dim3 gridDim;

namespace {

constexpr std::size_t kFenceBytes = 4096;

}  // namespace

namespace tendril::detail::gpu {

alignas(16) thread_local std::byte block_shared_memory[emulation::kMaxSharedBytes + kFenceBytes];

}  // namespace tendril::detail::gpu

namespace emulation {
namespace {

constexpr std::size_t kWarp = 32;

enum class State { ready, at_shuffle, at_barrier, done };

struct Thread {
  unsigned index = 0;
  State state = State::ready;
  Fiber* fiber = nullptr;
  unsigned mask = 0;
  unsigned source_lane = 0;
  std::uint32_t offered = 0;
  std::uint32_t received = 0;
};

void (*kernel)(const void*) = nullptr;
const void* arguments = nullptr;
Thread* running = nullptr;
std::size_t turns = 0;
std::size_t shared_bytes = 0;
const char* broken_rule = nullptr;

/// Never destroyed, since a stream may be waited for after `main`.
std::vector<Fiber*>& idle_fibers = *new std::vector<Fiber*>;

void stop_at(State state) {
  running->state = state;
  running->fiber->suspend();
}

[[noreturn]] void serve_threads() {
  while (true) {
    kernel(arguments);
    stop_at(State::done);
  }
}

void advance(Thread& thread) {
  if (thread.fiber == nullptr) {
    if (idle_fibers.empty()) {
      idle_fibers.push_back(new Fiber(serve_threads));
    }
    thread.fiber = idle_fibers.back();
    idle_fibers.pop_back();
  }
  running = &thread;
  threadIdx.x = thread.index;
  thread.fiber->resume();
  if (thread.state == State::done) {
    idle_fibers.push_back(std::exchange(thread.fiber, nullptr));
  }
}

std::size_t count_in(std::span<const Thread> threads, State state) {
  return std::ranges::count(threads, state, &Thread::state);
}

const char* run_warp(std::span<Thread> warp, bool backwards) {
  while (true) {
    for (std::size_t turn = 0; turn < warp.size(); ++turn) {
      advance(warp[backwards ? warp.size() - 1 - turn : turn]);
    }
    const std::size_t shuffling = count_in(warp, State::at_shuffle);
    if (shuffling == 0) {
      return nullptr;
    }
    ++turns;
    for (Thread& lane : warp) {
      if (shuffling != kWarp || lane.mask != 0xffff'ffff) {
        return "only a part of a warp came to a shuffle";
      }
      lane.received = warp[lane.source_lane].offered;
    }
  }
}

const char* run_block(std::span<Thread> block, bool backwards) {
  const std::size_t warps = (block.size() + kWarp - 1) / kWarp;
  while (true) {
    for (std::size_t turn = 0; turn < warps; ++turn) {
      const std::size_t first = (backwards ? warps - 1 - turn : turn) * kWarp;
      const std::span warp = block.subspan(first, std::min(kWarp, block.size() - first));
      if (const char* fault = run_warp(warp, backwards)) {
        return fault;
      }
    }
    const std::size_t waiting = count_in(block, State::at_barrier);
    if (waiting != block.size()) {
      return waiting == 0 ? nullptr : "only a part of a block came to __syncthreads";
    }
  }
}

void fence_off([[maybe_unused]] std::byte* end, [[maybe_unused]] bool closed) {
#if defined(TENDRIL_EMULATION_IS_SANITIZED)
  (closed ? __asan_poison_memory_region : __asan_unpoison_memory_region)(end, kFenceBytes);
#endif
}

}  // namespace

const char* run_grid(const cudaLaunchConfig_t& config, void (*call)(const void* bound),
                     const void* bound, bool backwards) {
  kernel = call;
  arguments = bound;
  shared_bytes = config.dynamicSmemBytes;
  broken_rule = nullptr;
  gridDim = config.gridDim;
  blockDim = config.blockDim;
  std::byte* const shared = tendril::detail::gpu::block_shared_memory;
  fence_off(shared + config.dynamicSmemBytes, true);

  std::vector<Thread> block(blockDim.x);
  const char* fault = nullptr;
  for (unsigned turn = 0; turn < gridDim.x && fault == nullptr; ++turn) {
    blockIdx.x = backwards ? gridDim.x - 1 - turn : turn;
    std::memset(shared, kPoison, config.dynamicSmemBytes);
    for (unsigned index = 0; index < blockDim.x; ++index) {
      block[index] = {.index = index};
    }
    fault = run_block(block, backwards);
  }
  for (const Thread& stuck : block) {
    delete stuck.fiber;
  }
  fence_off(shared + config.dynamicSmemBytes, false);
  return broken_rule != nullptr ? broken_rule : fault;
}

std::size_t warp_turn() { return turns; }

bool is_shared_memory(const void* first, std::size_t bytes) {
  const std::byte* const shared = tendril::detail::gpu::block_shared_memory;
  const auto* begin = static_cast<const std::byte*>(first);
  return begin >= shared && begin + bytes <= shared + shared_bytes;
}

void break_rule(const char* rule) { broken_rule = rule; }

std::uint32_t shuffle(unsigned mask, std::uint32_t value, unsigned lane) {
  running->mask = mask;
  running->offered = value;
  running->source_lane = lane;
  stop_at(State::at_shuffle);
  return running->received;
}

}  // namespace emulation

// NOLINTNEXTLINE(bugprone-reserved-identifier)
void __syncthreads() { emulation::stop_at(emulation::State::at_barrier); }
