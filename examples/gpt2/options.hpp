#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include <tendril/device.hpp>

#include "fine_tuning.hpp"
#include "generation.hpp"

namespace gpt2 {

/// A path that is empty was not given.
struct Options {
  std::filesystem::path model;
  tendril::Device device;

  std::filesystem::path train;
  TuningOptions tuning;
  std::filesystem::path save;

  std::optional<std::string> prompt;
  GenerationOptions generation;
  /// Either of these takes the place of generating.
  bool print_ids;
  std::filesystem::path logits;
};

/// Reads the command line, and the prompt's file. Throws for what cannot be used.
Options parse_options(int argc, char** argv);

}  // namespace gpt2
