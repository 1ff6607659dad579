#pragma once

#include <cuda_runtime.h>

namespace tendril::detail::gpu {

[[noreturn]] void throw_failure(cudaError_t status, const char* action);

/// Throws DeviceError, in the name of `action`, unless a call of the runtime succeeded.
inline void check(cudaError_t status, const char* action) {
  if (status != cudaSuccess) [[unlikely]] {
    throw_failure(status, action);
  }
}

}  // namespace tendril::detail::gpu
