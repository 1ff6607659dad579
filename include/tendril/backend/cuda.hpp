#pragma once

#include <tendril/device.hpp>

struct CUstream_st;

namespace tendril::backend {

/// The `cudaStream_t` on which a GPU's ops and memory are ordered, for a kernel of your own. It
/// also makes the GPU this thread's current CUDA device. Throws DeviceError for any other device.
CUstream_st* cuda_stream(Device device);

}  // namespace tendril::backend
