#include "config.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include <tendril/nn/rotary.hpp>

#include "language/settings.hpp"

namespace llama {

namespace {

using language::Json;
using language::Settings;

/// Llama 3 slows the waves that are long beside the context it was first trained with, keeps the
/// short ones, and blends the two between.
double llama3_frequency(double frequency, const Settings& rope) {
  const double low = rope.positive("low_freq_factor");
  const double high = rope.positive("high_freq_factor");
  if (high <= low) {
    rope.refuse("high_freq_factor", "must be above low_freq_factor");
  }
  const double turns =
      rope.positive("original_max_position_embeddings") * frequency / (2 * std::numbers::pi);
  return std::lerp(frequency / rope.positive("factor"), frequency,
                   std::clamp((turns - low) / (high - low), 0.0, 1.0));
}

std::vector<double> read_frequencies(const Settings& settings, std::int64_t head_width) {
  // transformers 5 moved rope_theta and rope_scaling into rope_parameters.
  const Settings rope =
      settings.section(settings["rope_scaling"].is_null() ? "rope_parameters" : "rope_scaling");
  settings.one_of("rope_interleaved", {false});
  settings.one_of("partial_rotary_factor", {1});
  rope.one_of("partial_rotary_factor", {1});
  const Json type = rope.one_of(rope["rope_type"].is_null() ? "type" : "rope_type",
                                {"default", "linear", "llama3"});
  const double base = rope.positive(
      "rope_theta", settings.section("rope_parameters")
                        .positive("rope_theta", settings.positive("rope_theta", 10000)));

  auto frequencies = tendril::nn::rotary_frequencies(head_width, base).to_vector<double>();
  for (double& frequency : frequencies) {
    if (type == "linear") {
      frequency /= rope.positive("factor");
    } else if (type == "llama3") {
      frequency = llama3_frequency(frequency, rope);
    }
  }
  return frequencies;
}

}  // namespace

Config read_config(const std::filesystem::path& file) {
  const Json json = language::read_json_object(file);
  const Settings settings(file, json);
  const bool is_mistral = settings.one_of("model_type", {"llama", "mistral"}) == "mistral";
  settings.one_of("hidden_act", {"silu", "swish"});
  settings.one_of("quantization_config", {nullptr});
  settings.one_of("auto_map", {nullptr});

  Config config{};
  config.vocabulary = settings.size("vocab_size");
  config.context = settings.size("max_position_embeddings", 2048);
  config.layers = settings.size("num_hidden_layers");
  config.features = settings.size("hidden_size");
  config.hidden = settings.size("intermediate_size");
  config.heads = settings.size("num_attention_heads");
  config.key_heads = settings.size("num_key_value_heads", config.heads);
  config.head_width = settings.size("head_dim", config.features / config.heads);
  config.norm_eps = settings.fraction("rms_norm_eps", 1e-6);
  config.has_attention_bias = settings.flag("attention_bias", false);
  config.has_perceptron_bias = settings.flag("mlp_bias", false);
  config.is_tied = settings.flag("tie_word_embeddings", false);
  if (config.heads % config.key_heads != 0) {
    settings.refuse("num_key_value_heads", "must divide num_attention_heads, ", config.heads);
  }
  constexpr std::int64_t kWidestHead = 1 << 16;
  if (config.head_width % 2 != 0 || config.head_width > kWidestHead) {
    settings.refuse("head_dim", "a head needs an even number of features up to ", kWidestHead,
                    ", not ", config.head_width);
  }
  // A window that holds the whole context changes nothing. Mistral has one unless it says null.
  const bool has_usual_window = is_mistral && !json.contains("sliding_window");
  if (settings.size("sliding_window", has_usual_window ? 4096 : config.context) < config.context) {
    settings.refuse("sliding_window", "this program attends to all max_position_embeddings tokens");
  }
  config.frequencies = read_frequencies(settings, config.head_width);
  return config;
}

}  // namespace llama
