#pragma once

// One launch for many arrays. Each is a part, with blocks of its own.

#include <cstddef>
#include <cstdint>

#include "cuda/launch.cuh"

namespace tendril::detail::gpu {

/// As many as a kernel's parameters hold, beside `OtherBytes`. A `Part` has an int `first_block`.
/// Take it as a `const __grid_constant__` parameter.
template <class Part, std::size_t OtherBytes>
struct Parts {
  static constexpr int kCapacity = (kParameterBytes - OtherBytes - 2 * sizeof(int)) / sizeof(Part);

  int count = 0;
  int blocks = 0;
  Part parts[kCapacity] = {};

  bool has_room(std::int64_t more_blocks) const {
    return count < kCapacity && more_blocks <= INT32_MAX - blocks;
  }

  void add(Part part, std::int64_t own_blocks) {
    part.first_block = blocks;
    parts[count++] = part;
    blocks += static_cast<int>(own_blocks);
  }

  /// The part of this block.
  __device__ const Part& own() const {
    int low = 0;
    for (int high = count; high - low > 1;) {
      const int middle = (low + high) / 2;
      const bool is_after = static_cast<int>(blockIdx.x) >= parts[middle].first_block;
      low = is_after ? middle : low;
      high = is_after ? high : middle;
    }
    return parts[low];
  }
};

/// The number of this block among those of its part.
template <class Part>
__device__ std::int64_t block_within(const Part& part) {
  return static_cast<int>(blockIdx.x) - part.first_block;
}

}  // namespace tendril::detail::gpu
