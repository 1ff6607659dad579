#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace llama {

struct Config {
  std::int64_t vocabulary;
  /// The most tokens that the model sees at once.
  std::int64_t context;
  std::int64_t layers;
  std::int64_t features;
  /// The features inside a block's perceptron.
  std::int64_t hidden;
  std::int64_t heads;
  std::int64_t key_heads;
  std::int64_t head_width;
  double norm_eps;
  bool has_attention_bias;
  bool has_perceptron_bias;
  /// The logits come from the embedding, and there is no output layer.
  bool is_tied;
  /// Of the rotary embedding, in radians a position, for each pair of a head's features.
  std::vector<double> frequencies;

  bool operator==(const Config&) const = default;
};

/// Reads a config.json. Throws, and names the setting, for a variant that `Model` does not compute.
Config read_config(const std::filesystem::path& file);

}  // namespace llama
