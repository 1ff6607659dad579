#pragma once

#include <string>

#include <nvrtc.h>

#include "cuda/shared_library.hpp"

namespace tendril::detail::gpu {

/// NVRTC, which needs neither a GPU nor a driver. An architecture is a number such as 90.
class Compiler {
 public:
  struct Compiled {
    /// Machine code, as a cubin.
    std::string image;
    /// With the registers and the memory that each function uses.
    std::string log;
  };

  explicit Compiler(const char* file);

  /// False also if the library could not be loaded.
  bool knows(int architecture) const;

  /// Requires `knows`. Throws DeviceError, with the log, if the source is refused.
  Compiled compile(const std::string& source, int architecture) const;

 private:
  void check(nvrtcResult status, const char* action) const;

  SharedLibrary library_;
  TENDRIL_LOADED(nvrtcVersion);
  TENDRIL_LOADED(nvrtcGetErrorString);
  TENDRIL_LOADED(nvrtcGetNumSupportedArchs);
  TENDRIL_LOADED(nvrtcGetSupportedArchs);
  TENDRIL_LOADED(nvrtcCreateProgram);
  TENDRIL_LOADED(nvrtcDestroyProgram);
  TENDRIL_LOADED(nvrtcCompileProgram);
  TENDRIL_LOADED(nvrtcGetProgramLogSize);
  TENDRIL_LOADED(nvrtcGetProgramLog);
  TENDRIL_LOADED(nvrtcGetCUBINSize);
  TENDRIL_LOADED(nvrtcGetCUBIN);
};

}  // namespace tendril::detail::gpu
