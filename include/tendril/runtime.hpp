#pragma once

#include <string_view>
#include <vector>

namespace tendril {

/// The instruction set of the CPU kernels in use: "baseline", "avx2" or "avx512". It is the widest
/// that the machine has, unless `TENDRIL_ISA` names another. On Arm the baseline is NEON.
std::string_view instruction_set();

/// The instruction sets that this build can run on this machine, narrowest first.
std::vector<std::string_view> instruction_sets();

/// The most threads that one CPU kernel uses: `TENDRIL_NUM_THREADS`, or else OpenMP's default.
int num_threads();

/// Changes `num_threads()` for the whole process. Throws ValueError unless `count` is positive.
void set_num_threads(int count);

/// Returns the freed buffers that Tendril keeps for reuse to the system.
void release_cached_memory();

}  // namespace tendril
