#pragma once

#include <cstddef>

#include <cuda_runtime.h>

namespace emulation {

/// An H100's.
inline constexpr std::size_t kMaxSharedBytes = std::size_t{227} * 1024;

/// Fills all fresh memory. As floating point it is NaN, and as an index -1.
inline constexpr int kPoison = 0xff;

/// Runs every thread of a grid, one grid at a time. Gives null, or which rule the kernel broke.
const char* run_grid(const cudaLaunchConfig_t& config, void (*call)(const void* bound),
                     const void* bound, bool backwards);

// For the kernel that is running.

/// How often its warps have met at a shuffle.
std::size_t warp_turn();
bool is_shared_memory(const void* first, std::size_t bytes);

/// Makes the launch fail with this text.
void break_rule(const char* rule);

}  // namespace emulation
