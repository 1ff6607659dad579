#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include <tendril/device.hpp>

#include "fine_tuning.hpp"
#include "generation.hpp"

namespace language {

/// A path that is empty was not given.
struct Options {
  std::filesystem::path model;
  tendril::Device device;

  std::filesystem::path train;
  TuningOptions tuning;
  std::filesystem::path save;
  std::filesystem::path perplexity;

  std::optional<std::string> prompt;
  GenerationOptions generation;
  /// Either of these takes the place of generating.
  bool print_ids;
  std::filesystem::path logits;
};

/// Reads the command line, and the prompt's file. `usage` starts the text of --help. Throws for
/// what cannot be used.
Options parse_options(int argc, char** argv, const std::string& usage);

}  // namespace language
