#include "model.hpp"

#include <utility>

#include <tendril/core.hpp>
#include <tendril/nn/multi_head_attention.hpp>

namespace llama {

td::Tensor Attention::operator()(const td::Tensor& x, const nn::Rotary& rotary) const {
  const auto heads = [&](const nn::Linear& projection) {
    td::Shape shape = x.shape();
    shape[-1] = -1;
    shape.push_back(cache.width);
    return td::reshape(projection(x), shape);
  };
  const td::Tensor mixed =
      cache.attend(rotary(heads(q_proj)), rotary(heads(k_proj)), heads(v_proj), {.causal = true});
  return o_proj(td::flatten(mixed, -2));
}

td::Tensor Block::operator()(td::Tensor x, const nn::Rotary& rotary, td::DType dtype) const {
  x += self_attn(input_layernorm(x).astype(dtype), rotary);
  x += mlp(post_attention_layernorm(x).astype(dtype));
  return x;
}

td::Tensor Model::features(const td::Tensor& ids) const {
  const td::Tensor positions = model.layers.front().self_attn.cache.next_positions(ids.shape()[-1]);
  const nn::Rotary rotary(positions.to(ids.device()), config->head_width,
                          {.frequencies = td::tensor(config->frequencies, td::float64)});
  td::Tensor x = model.embed_tokens(ids).astype(td::float32);
  for (const Block& block : model.layers) {
    x = block(std::move(x), rotary, dtype);
  }
  return model.norm(x);
}

td::Tensor Model::logits(const td::Tensor& features) const {
  return lm_head ? (*lm_head)(features) : model.embed_tokens.attend(features);
}

void Model::start_decoding(std::int64_t max_length) {
  nn::start_decoding(model.layers, {.max_length = max_length, .dtype = dtype});
}

Model make_model(const Config& config, td::DType dtype, const td::Rngs& rngs) {
  const std::int64_t features = config.features;
  const std::int64_t queries = config.heads * config.head_width;
  const std::int64_t keys = config.key_heads * config.head_width;
  const auto norm = [&] { return nn::RMSNorm(features, {.eps = config.norm_eps}); };
  const auto projection = [&](std::int64_t in, std::int64_t out) {
    return nn::Linear(in, out, rngs, {.bias = config.has_attention_bias, .dtype = dtype});
  };

  Model made{.model = {.embed_tokens = {config.vocabulary, features, rngs, {.dtype = dtype}},
                       .layers = {},
                       .norm = norm()},
             .lm_head = {},
             .config = config,
             .dtype = dtype};
  for (std::int64_t layer = 0; layer < config.layers; ++layer) {
    made.model.layers.push_back(
        {.input_layernorm = norm(),
         .self_attn = {.q_proj = projection(features, queries),
                       .k_proj = projection(features, keys),
                       .v_proj = projection(features, keys),
                       .o_proj = projection(queries, features),
                       .cache = {config.key_heads, config.head_width}},
         .post_attention_layernorm = norm(),
         .mlp = {
             features, config.hidden, rngs, {.bias = config.has_perceptron_bias, .dtype = dtype}}});
  }
  if (!config.is_tied) {
    made.lm_head = nn::Linear(features, config.vocabulary, rngs, {.bias = false, .dtype = dtype});
  }
  return made;
}

}  // namespace llama
