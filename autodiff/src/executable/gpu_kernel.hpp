#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lowering/graph.hpp"
#include "program/steps.hpp"

namespace tendril::detail {

/// Some steps of a program as code that NVRTC has compiled: the attributes of `gpu_kernel`.
struct GpuKernel {
  struct Launch {
    /// Without its source.
    scalar::CudaLaunch printed;
    void* kernel;
    /// The buffers that no later launch uses.
    std::vector<std::size_t> last_uses;
  };

  /// `code` was printed from `graph`.
  GpuKernel(Program own_steps, const lowering::Graph& graph, PrimitiveSet own_ops,
            scalar::CudaCode code);

  std::string to_string() const { return as_block("", steps.to_string()); }

  /// What it stands for.
  Program steps;
  Device device;
  std::vector<scalar::Buffer> buffers;
  std::vector<Launch> launches;
  /// Empty if the GPU may report every failed check at its next wait.
  std::vector<lowering::Failure> urgent_failures;
  /// The constants that the launches read.
  std::vector<Tensor> arrays;
  /// Those inside loops and branches too.
  PrimitiveSet ops;
};

/// Whether kernels can be generated for the device, which may be any.
bool generates_gpu_kernels(Device device);

/// Whether a thread of generated code would do its share of the step about as well as the op's own
/// kernel does. That is so where a result reads few elements.
bool suits_gpu_threads(const Program& program, const Program::Step& step);

/// Whether each element of its result is one element of each input, or a formula of those.
bool is_local(const backend::Primitive& primitive);

Program::Step step_for(GpuKernel kernel, Values inputs, Values outputs);

}  // namespace tendril::detail
