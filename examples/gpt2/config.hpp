#pragma once

#include <cstdint>
#include <filesystem>

namespace gpt2 {

/// The sizes of a model; by default, those of GPT-2 small.
struct Config {
  std::int64_t vocabulary = 50257;
  /// The most tokens that the model sees at once.
  std::int64_t context = 1024;
  std::int64_t layers = 12;
  std::int64_t heads = 12;
  std::int64_t features = 768;
  /// The features inside a block's perceptron.
  std::int64_t hidden = 3072;
  double norm_eps = 1e-5;
  double embedding_dropout = 0.1;
  double residual_dropout = 0.1;
};

/// Reads a config.json. Throws for another architecture, or a variant that `Model` does not
/// compute.
Config read_config(const std::filesystem::path& file);

}  // namespace gpt2
