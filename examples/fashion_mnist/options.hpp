#pragma once

#include <cstdint>
#include <filesystem>

#include <tendril/device.hpp>

struct Options {
  /// A folder of IDX files; empty to train on generated data.
  std::filesystem::path data;
  int epochs = 8;
  int batch_size = 128;
  int width = 256;
  double learning_rate = 0.15;
  std::uint64_t seed = 0;
  tendril::Device device{};
};

/// Reads the command line. Throws std::invalid_argument for a value that cannot be used.
Options parse_options(int argc, char** argv);
