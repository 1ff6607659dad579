#pragma once

// What the stand-ins for CUDA's libraries need from the emulated runtime.

#include <cstddef>
#include <functional>

#include <cuda_runtime.h>

namespace emulation {

/// Defers `work` until the stream is waited for. The stream's device must be the current one.
cudaError_t enqueue(cudaStream_t stream, std::function<void()> work);

/// Whether all the bytes lie in one allocation of the current device that has not been freed.
bool is_device_memory(const void* first, std::size_t bytes);

}  // namespace emulation
