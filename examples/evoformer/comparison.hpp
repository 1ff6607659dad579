#pragma once

#include <cstdint>

#include "inputs.hpp"

namespace evoformer {

struct Measurement {
  /// The largest absolute difference from the same in float64.
  double error = 0;
  double seconds = 0;
  /// With the results, and without the inputs.
  std::int64_t peak_bytes = 0;
};

struct Passes {
  Measurement forward;
  /// The forward pass, and the gradients of q, k, v and the bias for a random cotangent.
  Measurement gradient;
};

struct Comparison {
  Passes fused;
  Passes unfused;
};

/// Runs `nn::evoformer_attention`, and its formula in plain ops.
Comparison compare_attention(const Inputs& inputs);

}  // namespace evoformer
