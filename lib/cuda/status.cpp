#include "cuda/status.hpp"

#include <tendril/error.hpp>

#include "base/fail.hpp"

namespace tendril::detail::gpu {

constinit Count count_event = [](std::string_view /*name*/) {};

void throw_failure(cudaError_t status, const char* action) {
  // The runtime also keeps the error, and CUB would take it for one of its own.
  static_cast<void>(cudaGetLastError());
  const char* remedy = status == cudaErrorNoKernelImageForDevice
                           ? "; add this GPU to TENDRIL_CUDA_ARCHITECTURES and build again"
                           : "";
  fail<DeviceError>("cuda: ", action, " failed with ", cudaGetErrorName(status), ": ",
                    cudaGetErrorString(status), remedy);
}

}  // namespace tendril::detail::gpu
