#pragma once

#include <string>
#include <vector>

#include "gpu.hpp"

namespace tendril::testing {

/// A function for which jit generates kernels on a GPU, with its arguments on the CPU.
struct Generated {
  std::string name;
  Op op;
  Tensors arguments;
  /// Against the same ops one by one on the GPU. Only sums may differ at all.
  double tolerance = 0;
};

/// Between them they have every kind of task, check, load and call.
std::vector<Generated> generated_programs();

}  // namespace tendril::testing
