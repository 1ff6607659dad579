#include "config.hpp"

#include "language/settings.hpp"

namespace gpt2 {

Config read_config(const std::filesystem::path& file) {
  const language::Json json = language::read_json_object(file);
  const language::Settings settings(file, json);
  settings.one_of("model_type", {"gpt2"});
  settings.one_of("activation_function", {"gelu_new", "gelu_fast", "gelu_pytorch_tanh"});
  settings.one_of("scale_attn_weights", {true});
  settings.one_of("scale_attn_by_inverse_layer_idx", {false});
  settings.one_of("tie_word_embeddings", {true});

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
    language::fail(file, ": n_head, ", config.heads, ", does not divide n_embd, ", config.features);
  }
  return config;
}

}  // namespace gpt2
