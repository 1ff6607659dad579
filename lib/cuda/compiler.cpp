#include "cuda/compiler.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <vector>

#include <absl/cleanup/cleanup.h>

#include <tendril/error.hpp>

#include "base/fail.hpp"

namespace tendril::detail::gpu {

// NVRTC opens its other half by name alone, so it would miss one that lies beside it and is not on
// the search path. Once that is loaded, the name finds it.
Compiler::Compiler(const char* file) : library_(file) {
  Dl_info found{};
  int major = 0;
  int minor = 0;
  if (library_.has_all() && nvrtcVersion(&major, &minor) == NVRTC_SUCCESS &&
      dladdr(reinterpret_cast<void*>(nvrtcVersion), &found) != 0) {
    const std::string name = concatenate("libnvrtc-builtins.so.", major, ".", minor);
    const SharedLibrary builtins(
        std::filesystem::path(found.dli_fname).replace_filename(name).c_str());
  }
}

void Compiler::check(nvrtcResult status, const char* action) const {
  if (status != NVRTC_SUCCESS) {
    fail<DeviceError>("cuda: ", action, " failed with ", nvrtcGetErrorString(status));
  }
}

bool Compiler::knows(int architecture) const {
  if (!library_.has_all()) {
    return false;
  }
  int count = 0;
  check(nvrtcGetNumSupportedArchs(&count), "nvrtcGetNumSupportedArchs");
  std::vector<int> known(static_cast<std::size_t>(count));
  check(nvrtcGetSupportedArchs(known.data()), "nvrtcGetSupportedArchs");
  return std::ranges::count(known, architecture) > 0;
}

Compiler::Compiled Compiler::compile(const std::string& source, int architecture) const {
  nvrtcProgram program = nullptr;
  check(nvrtcCreateProgram(&program, source.c_str(), "tendril_kernel.cu", 0, nullptr, nullptr),
        "nvrtcCreateProgram");
  const absl::Cleanup destroy = [&] { nvrtcDestroyProgram(&program); };

  // Only an explicit fma may fuse, as in every other kernel.
  const std::string target = concatenate("--gpu-architecture=sm_", architecture);
  const std::array options{target.c_str(), "--fmad=false", "--ptxas-options=--verbose"};
  const nvrtcResult status =
      nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data());

  Compiled compiled;
  std::size_t bytes = 0;
  check(nvrtcGetProgramLogSize(program, &bytes), "nvrtcGetProgramLogSize");
  compiled.log.resize(bytes);
  check(nvrtcGetProgramLog(program, compiled.log.data()), "nvrtcGetProgramLog");
  std::erase(compiled.log, '\0');
  if (status != NVRTC_SUCCESS) {
    fail<DeviceError>("jit: NVRTC failed with ", nvrtcGetErrorString(status),
                      "; set TENDRIL_NVRTC=off to run without generated kernels. It says:\n",
                      compiled.log);
  }
  check(nvrtcGetCUBINSize(program, &bytes), "nvrtcGetCUBINSize");
  compiled.image.resize(bytes);
  check(nvrtcGetCUBIN(program, compiled.image.data()), "nvrtcGetCUBIN");
  return compiled;
}

}  // namespace tendril::detail::gpu
