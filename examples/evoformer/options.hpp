#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include <tendril/device.hpp>

#include "inputs.hpp"
#include "training.hpp"

namespace evoformer {

struct Options {
  /// A folder of .npy files; empty to generate inputs of `sizes`.
  std::filesystem::path inputs;
  Sizes sizes{};
  /// Where to save the attention's result, unless empty.
  std::filesystem::path output;
  /// By default that of q.
  std::optional<tendril::DType> dtype;
  TrainingOptions training;
  std::uint64_t seed = 0;
  tendril::Device device{};
};

/// Reads the command line. Throws std::invalid_argument for a value that cannot be used.
Options parse_options(int argc, char** argv);

}  // namespace evoformer
