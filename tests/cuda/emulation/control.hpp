#pragma once

// What a test can see and set of the emulated machine, which has two GPUs.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

struct CUstream_st;

#pragma GCC visibility push(default)

namespace emulation {

/// Each GPU's. Asking for more fails as it does on a real one.
inline constexpr std::size_t kMemoryBytes = std::size_t{1} << 30;

/// Since the process began.
struct Activity {
  /// Of kernels, whether they go into a stream or are captured.
  std::int64_t launches = 0;
  /// The same with the calls of libraries.
  std::int64_t computations = 0;
  /// The launches of graphs.
  std::int64_t graphs = 0;
  /// Calls that made the host wait for a stream, or that may do so on a real GPU.
  std::int64_t waits = 0;
};

Activity activity();

/// How many pieces of work wait in the streams.
std::size_t queued_work();

/// What the GPUs' pools have handed out and their streams have not yet freed.
std::size_t allocated_bytes();

/// While this is set, the pools hand freed memory out again, as real ones do. The sanitizer then
/// misses a use after a free.
void reuse_memory(bool reuses);

/// While this is set, kernels and library calls compute nothing, memory has no limit, and a small
/// result reads as 0. So a test can count the launches of a model that would take hours to emulate.
void skip_computing(bool skips);

/// Every source that the stand-in for NVRTC has compiled.
std::vector<std::string> compiled_sources();

// For a test that plays another library on the current GPU.

CUstream_st* make_stream();
void queue_work(CUstream_st* stream, std::function<void()> work);
void finish(CUstream_st* stream);

/// The order of blocks, warps and lanes. By default it changes from launch to launch.
enum class Order { alternating, forwards, backwards };

/// For the launches that follow.
void set_order(Order order);

}  // namespace emulation

#pragma GCC visibility pop
