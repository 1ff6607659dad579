#pragma once

// What the stand-ins for CUDA's libraries need from the emulated runtime.

#include <cstddef>
#include <functional>

#include <cuda_runtime.h>

namespace emulation {

/// Defers `work` until the stream is waited for. The stream's device must be the current one.
cudaError_t enqueue(cudaStream_t stream, std::function<void()> work);

/// The same for a kernel or a library call, which `skip_computing` leaves out.
cudaError_t enqueue_computation(cudaStream_t stream, std::function<void()> work);

/// The current one.
int device_of_thread();

/// Whether all the bytes lie in one allocation of the current device that has not been freed.
bool is_device_memory(const void* first, std::size_t bytes);

}  // namespace emulation
