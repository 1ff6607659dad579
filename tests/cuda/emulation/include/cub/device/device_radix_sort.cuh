#pragma once

#include <cstddef>
#include <cstdint>

#include <cuda_runtime.h>

namespace cub {

struct DeviceRadixSort {
  static cudaError_t SortPairs(void* workspace, std::size_t& workspace_bytes,
                               const std::uint64_t* keys_in, std::uint64_t* keys_out,
                               const std::int64_t* values_in, std::int64_t* values_out,
                               std::int64_t count, int begin_bit, int end_bit, cudaStream_t stream);
};

}  // namespace cub
