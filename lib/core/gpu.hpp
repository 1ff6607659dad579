#pragma once

// What the rest of the core asks of the CUDA module, beyond a DeviceModule's calls.

#include <tendril/backend/primitive.hpp>

#include "cuda/interface.hpp"

namespace tendril::detail {

/// Whether the device is one of the CUDA module's.
bool is_gpu(Device device);

/// Requires that some device `is_gpu`.
gpu::Module& gpu_module();

/// Whether the module has a kernel for some calls of the primitive.
bool has_gpu_kernel(const backend::Primitive& primitive);

/// An array on a GPU, or a dense copy of it there. It is no op, so no transform sees it.
Tensor dense_gpu_array(const Tensor& array);

}  // namespace tendril::detail
