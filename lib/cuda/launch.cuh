#pragma once

// Starting a kernel, and what every kernel needs to find its share of the work.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <cuda_runtime.h>

#include "cuda/stream.hpp"

namespace tendril::detail::gpu {

inline constexpr int kWarp = 32;

/// The size of a block unless a kernel has a reason for another.
inline constexpr int kBlock = 256;

/// What a block may have without asking. `launch` asks.
inline constexpr std::size_t kPlainSharedBytes = std::size_t{48} * 1024;

/// What the parameters of a kernel may take up together.
inline constexpr std::size_t kParameterBytes = 4096;

struct Grid {
  /// Nothing runs if this is 0. Beyond 2^31 - 1 it is an error, so prefer `grid_for`.
  std::int64_t blocks;
  int threads = kBlock;
  /// The size of `shared_memory()`.
  std::size_t shared_bytes = 0;
};

__host__ __device__ constexpr std::int64_t divide_up(std::int64_t a, std::int64_t b) {
  return (a + b - 1) / b;
}

template <class T>
__host__ __device__ constexpr T least(T a, std::type_identity_t<T> b) {
  return b < a ? b : a;
}

template <class T>
__host__ __device__ constexpr T most(T a, std::type_identity_t<T> b) {
  return a < b ? b : a;
}

/// `wanted` blocks, or fewer if those keep the GPU busy. The kernel must step by `gridDim.x`.
inline std::int64_t capped_blocks(const Stream& stream, std::int64_t wanted) {
  constexpr int kBlocksPerMultiprocessor = 128;
  return least(wanted, std::int64_t{stream.multiprocessors()} * kBlocksPerMultiprocessor);
}

/// For a kernel that loops over `count` items with `first_item()` and `item_step()`.
inline Grid grid_for(const Stream& stream, std::int64_t count) {
  return {capped_blocks(stream, divide_up(count, kBlock)),
          static_cast<int>(least(divide_up(count, kWarp) * kWarp, kBlock))};
}

__device__ inline std::int64_t first_item() {
  return std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

__device__ inline std::int64_t item_step() { return std::int64_t{gridDim.x} * blockDim.x; }

__device__ inline int thread_in_block() { return static_cast<int>(threadIdx.x); }
__device__ inline int threads_in_block() { return static_cast<int>(blockDim.x); }

extern __shared__ __align__(16) std::byte block_shared_memory[];

/// The block's `Grid::shared_bytes`, aligned to 16. Prefer it to a `__shared__` variable: the
/// emulation poisons this one before each block, and checks its bounds.
template <class T>
__device__ T* shared_memory() {
  return reinterpret_cast<T*>(block_shared_memory);
}

/// Queues `kernel(arguments...)`. Throws DeviceError if the launch is refused.
template <class... Parameters>
void launch(Stream& stream, void (*kernel)(Parameters...), const Grid& grid,
            const std::type_identity_t<Parameters>&... arguments) {
  if (grid.blocks == 0) {
    return;
  }
  if (grid.blocks > INT32_MAX) {
    throw DeviceError("cuda: the work needs more blocks than one launch can have; split it");
  }
  if (grid.shared_bytes > kPlainSharedBytes) {
    // Always the most, since another thread may be about to launch the kernel with more than this.
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               static_cast<int>(stream.max_shared_bytes())),
          "cudaFuncSetAttribute");
  }
  stream.submit([kernel, grid, arguments...](cudaStream_t handle) {
    cudaLaunchConfig_t config{};
    config.gridDim = dim3(static_cast<unsigned>(grid.blocks));
    config.blockDim = dim3(static_cast<unsigned>(grid.threads));
    config.dynamicSmemBytes = grid.shared_bytes;
    config.stream = handle;
    check(cudaLaunchKernelEx(&config, kernel, arguments...), "launching a kernel");
  });
}

}  // namespace tendril::detail::gpu
