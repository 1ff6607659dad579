#pragma once

// What a test can see and set of the emulated machine, which has two GPUs.

#include <cstddef>
#include <cstdint>

#pragma GCC visibility push(default)

namespace emulation {

/// Each GPU's. Asking for more fails as it does on a real one.
inline constexpr std::size_t kMemoryBytes = std::size_t{1} << 30;

/// Since the process began.
struct Activity {
  std::int64_t launches = 0;
  /// Calls that made the host wait for a stream, or that may do so on a real GPU.
  std::int64_t waits = 0;
};

Activity activity();

/// How many pieces of work wait in the streams.
std::size_t queued_work();

/// What the GPUs' pools have handed out and their streams have not yet freed.
std::size_t allocated_bytes();

/// The order of blocks, warps and lanes. By default it changes from launch to launch.
enum class Order { alternating, forwards, backwards };

/// For the launches that follow.
void set_order(Order order);

}  // namespace emulation

#pragma GCC visibility pop
