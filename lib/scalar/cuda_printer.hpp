#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "scalar/builder.hpp"

namespace tendril::detail::scalar {

/// What NVRTC compiles without any header. Formulas give the bits of the CUDA module's kernels.
Target cuda_target();

/// What a launch costs, where an addition in one thread takes 1.
inline constexpr double kTimeOfLaunch = 1000;

/// What the message of an index out of range needs beside the index.
struct IndexCheck {
  std::string op;
  std::int64_t size;
};

struct CudaLaunch {
  static constexpr int kThreads = 256;

  /// It defines `tendril_kernel`, which takes the addresses of `buffers`, and then that of a
  /// gpu::IndexFault if it `has_checks`. The first check that fails sets `raised` to its number
  /// plus 1 and `index` to its subject, and its thread stops.
  std::string source;
  std::int64_t blocks = 0;
  std::vector<std::size_t> buffers;
  bool has_checks = false;
};

struct CudaCode {
  /// Each has memory of its own.
  std::vector<Buffer> buffers;
  std::vector<CudaLaunch> launches;
  /// That of the launches, and of the work that has too few threads to fill a GPU.
  double time = 0;
};

/// Takes code without lanes, and `checks` for each of its failures or for none. The tasks of one
/// stage share a launch, and so do all stages of small work. Gives nothing if the code does not
/// suit a GPU.
std::optional<CudaCode> print_cuda(Code code, std::span<const IndexCheck> checks);

}  // namespace tendril::detail::scalar
