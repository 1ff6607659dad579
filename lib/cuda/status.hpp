#pragma once

#include <cuda_runtime.h>

#include "cuda/interface.hpp"

namespace tendril::detail::gpu {

/// The core's, from before the first use of a GPU.
extern Count count_event;

[[noreturn]] void throw_failure(cudaError_t status, const char* action);

/// False after a failure, which it takes out of the runtime, where CUB would find it.
inline bool succeeds(cudaError_t status) {
  if (status != cudaSuccess) {
    static_cast<void>(cudaGetLastError());
  }
  return status == cudaSuccess;
}

/// Throws DeviceError, in the name of `action`, unless a call of the runtime succeeded.
inline void check(cudaError_t status, const char* action) {
  if (status != cudaSuccess) [[unlikely]] {
    throw_failure(status, action);
  }
}

}  // namespace tendril::detail::gpu
