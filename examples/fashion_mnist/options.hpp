#pragma once

#include <cstdint>
#include <filesystem>

#include <tendril/device.hpp>

struct Options {
  /// A folder of IDX files; empty to train on generated data.
  std::filesystem::path data{};
  int epochs = 1;
  int batch_size = 1;
  int width = 1;
  double learning_rate = 1;
  std::uint64_t seed = 0;
  tendril::Device device{};
};

/// Each program that takes these options defines it.
Options default_options();

/// Reads the command line. Throws std::invalid_argument for a value that cannot be used.
Options parse_options(int argc, char** argv, const char* summary);
