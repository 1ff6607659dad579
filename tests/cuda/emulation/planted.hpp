#pragma once

#include <vector>

#pragma GCC visibility push(default)

namespace emulation {

/// A mistake in a small kernel, which the emulation must bring to light.
enum class Fault {
  none,
  /// The bound on the input's index is one too large.
  reads_past_the_end,
  /// The launch asks for one element of shared memory too few.
  overruns_shared_memory,
  misaligned_pack,
  /// Between writing shared memory and reading it.
  missing_barrier,
  /// Between reading shared memory and writing it again.
  missing_second_barrier,
  divergent_barrier,
  divergent_shuffle,
  /// The last result is never written.
  skips_an_element,
};

inline constexpr int kPlantedRun = 64;

/// Moves each number one place up within its run of 64, the last to the front, on the first GPU.
/// Requires whole runs.
std::vector<float> rotate_runs(const std::vector<float>& numbers, Fault fault);

}  // namespace emulation

#pragma GCC visibility pop
