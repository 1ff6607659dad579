#include "cuda/generated.hpp"

#include <bit>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string_view>
#include <vector>

#include <cuda.h>

#include "base/fail.hpp"
#include "cuda/compiler.hpp"

namespace tendril::detail::gpu::generated {
namespace {

/// The runtime can load machine code only from version 12.8 on. The driver's calls use the context
/// that `cudaSetDevice` has made current.
struct Driver {
  void check(CUresult status, const char* action) const {
    if (status != CUDA_SUCCESS) {
      const char* name = nullptr;
      fail<DeviceError>("cuda: ", action, " failed with ",
                        cuGetErrorName(status, &name) == CUDA_SUCCESS ? name : "an unknown error");
    }
  }

  SharedLibrary library_{TENDRIL_DRIVER_FILE};
  TENDRIL_LOADED(cuGetErrorName);
  TENDRIL_LOADED(cuModuleLoadData);
  TENDRIL_LOADED(cuModuleGetFunction);
  TENDRIL_LOADED(cuLaunchKernel);
};

// These are never destroyed, since ops may run after `main`.

const Driver& driver() {
  static const auto* const loaded = new Driver;
  return *loaded;
}

std::string_view chosen_compiler() {
  const char* chosen = std::getenv("TENDRIL_NVRTC");
  return chosen != nullptr && *chosen != '\0' ? chosen : TENDRIL_NVRTC_FILE;
}

const Compiler& compiler() {
  static const auto* const loaded = new Compiler(std::string(chosen_compiler()).c_str());
  return *loaded;
}

int architecture_of(const Stream& stream) {
  int major = 0;
  int minor = 0;
  check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, stream.device()),
        "cudaDeviceGetAttribute");
  check(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, stream.device()),
        "cudaDeviceGetAttribute");
  return 10 * major + minor;
}

/// The arguments of a command are words: these, and then the kernel's own.
enum Word : std::uint8_t { kKernel, kBlocks, kThreads, kCount, kFirstAddress };

void issue(const void* arguments, cudaStream_t stream) {
  const auto* words = static_cast<const std::uintptr_t*>(arguments);
  std::vector<void*> parameters(words[kCount]);
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    parameters[i] = const_cast<std::uintptr_t*>(&words[kFirstAddress + i]);
  }
  driver().check(driver().cuLaunchKernel(std::bit_cast<CUfunction>(words[kKernel]),
                                         static_cast<unsigned>(words[kBlocks]), 1, 1,
                                         static_cast<unsigned>(words[kThreads]), 1, 1, 0, stream,
                                         parameters.data(), nullptr),
                 "launching a generated kernel");
}

}  // namespace

bool can_compile(const Stream& stream) {
  return chosen_compiler() != "off" && driver().library_.has_all() &&
         compiler().knows(architecture_of(stream));
}

void* compile(const Stream& stream, const std::string& source) {
  struct Cache {
    std::mutex mutex;
    std::map<std::pair<int, std::string>, CUfunction> kernels;
  };
  static auto* const cache = new Cache;
  const std::scoped_lock lock(cache->mutex);
  CUfunction& kernel = cache->kernels[{stream.device(), source}];
  if (kernel == nullptr) {
    count_event("compilations");
    const std::string image = compiler().compile(source, architecture_of(stream)).image;
    CUmodule module = nullptr;
    driver().check(driver().cuModuleLoadData(&module, image.data()), "cuModuleLoadData");
    driver().check(driver().cuModuleGetFunction(&kernel, module, "tendril_kernel"),
                   "cuModuleGetFunction");
  }
  return kernel;
}

void launch(Stream& stream, const GeneratedLaunch& launch) {
  std::vector words{std::bit_cast<std::uintptr_t>(launch.kernel),
                    static_cast<std::uintptr_t>(launch.blocks),
                    static_cast<std::uintptr_t>(launch.threads), std::uintptr_t{0}};
  for (void* address : launch.addresses) {
    words.push_back(std::bit_cast<std::uintptr_t>(address));
  }
  if (launch.takes_fault) {
    words.push_back(std::bit_cast<std::uintptr_t>(stream.index_fault()));
  }
  words[kCount] = words.size() - kFirstAddress;
  stream.submit(issue, words.data(), words.size() * sizeof(words[0]));
  if (launch.takes_fault) {
    stream.expect_index_fault();
  }
}

}  // namespace tendril::detail::gpu::generated
