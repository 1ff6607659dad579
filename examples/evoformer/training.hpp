#pragma once

#include <cstdint>

#include <tendril/dtype.hpp>

namespace evoformer {

struct TrainingOptions {
  int blocks = 4;
  int sequences = 16;
  int residues = 32;
  int steps = 10;
  double learning_rate = 1e-3;
};

/// Trains a stack of blocks on one generated alignment, and prints each step's loss.
void train(const TrainingOptions& options, tendril::DType dtype, std::uint64_t seed);

}  // namespace evoformer
