#include "config.hpp"

#include <algorithm>
#include <initializer_list>
#include <limits>

#include "json_file.hpp"

namespace gpt2 {

namespace {

using Json = nlohmann::json;

/// As in transformers, a setting that is absent or null has its default.
class Settings {
 public:
  explicit Settings(const std::filesystem::path& file)
      : file_(file), json_(read_json_object(file)) {}

  std::int64_t size(const char* name, std::int64_t otherwise) const {
    const Json value = get(name, otherwise);
    if (!value.is_number_integer() || value < 1 || value > std::numeric_limits<int>::max()) {
      fail(file_, ": ", name, " is ", value, ", but must be a positive 32-bit integer");
    }
    return value.get<std::int64_t>();
  }

  double fraction(const char* name, double otherwise) const {
    const Json value = get(name, otherwise);
    if (!value.is_number() || value < 0 || value > 1) {
      fail(file_, ": ", name, " is ", value, ", but must be from 0 to 1");
    }
    return value.get<double>();
  }

  /// The first of `supported` is the default.
  void require(const char* name, std::initializer_list<Json> supported) const {
    const Json& usual = *supported.begin();
    const Json value = get(name, usual);
    if (std::ranges::find(supported, value) == supported.end()) {
      fail(file_, ": ", name, " is ", value, ", but this program computes only GPT-2 with ", usual);
    }
  }

 private:
  Json get(const char* name, const Json& otherwise) const {
    const auto found = json_.find(name);
    return found == json_.end() || found->is_null() ? otherwise : *found;
  }

  std::filesystem::path file_;
  Json json_;
};

}  // namespace

Config read_config(const std::filesystem::path& file) {
  const Settings settings(file);
  settings.require("model_type", {"gpt2"});
  settings.require("activation_function", {"gelu_new", "gelu_fast", "gelu_pytorch_tanh"});
  settings.require("scale_attn_weights", {true});
  settings.require("scale_attn_by_inverse_layer_idx", {false});
  settings.require("tie_word_embeddings", {true});

  Config config;
  config.vocabulary = settings.size("vocab_size", config.vocabulary);
  config.context = settings.size("n_positions", config.context);
  config.layers = settings.size("n_layer", config.layers);
  config.heads = settings.size("n_head", config.heads);
  config.features = settings.size("n_embd", config.features);
  config.hidden = settings.size("n_inner", 4 * config.features);
  config.norm_eps = settings.fraction("layer_norm_epsilon", config.norm_eps);
  config.embedding_dropout = settings.fraction("embd_pdrop", config.embedding_dropout);
  config.residual_dropout = settings.fraction("resid_pdrop", config.residual_dropout);
  if (config.features % config.heads != 0) {
    fail(file, ": n_head, ", config.heads, ", does not divide n_embd, ", config.features);
  }
  return config;
}

}  // namespace gpt2
