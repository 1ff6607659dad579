#include "model.hpp"

#include <utility>

#include <tendril/ops/activations.hpp>
#include <tendril/ops/elementwise.hpp>

namespace gpt2 {

td::Tensor Block::operator()(td::Tensor x) const {
  x += dropout(attention(attention_norm(x)));
  x += dropout(narrow(td::gelu_tanh(widen(perceptron_norm(x)))));
  return x;
}

td::Tensor Model::features(const td::Tensor& ids) const {
  const td::Tensor places = blocks.front().attention.cache.next_positions(ids.shape()[-1]);
  td::Tensor x = dropout(tokens(ids) + positions(places.to(ids.device())));
  for (const Block& block : blocks) {
    x = block(std::move(x));
  }
  return norm(x);
}

Model make_model(const Config& config, const td::Rngs& rngs, const nn::Initializer& init) {
  const std::int64_t features = config.features;
  const auto norm = [&] { return nn::LayerNorm(features, {.eps = config.norm_eps}); };

  Model model{.tokens = {config.vocabulary, features, rngs, {.weight_init = init}},
              .positions = {config.context, features, rngs, {.weight_init = init}},
              .dropout = {config.embedding_dropout, rngs},
              .blocks = {},
              .norm = norm()};
  for (std::int64_t layer = 0; layer < config.layers; ++layer) {
    model.blocks.push_back(
        {.attention_norm = norm(),
         .attention = {features, config.heads, rngs, {.causal = true, .weight_init = init}},
         .perceptron_norm = norm(),
         .widen = {features, config.hidden, rngs, {.weight_init = init}},
         .narrow = {config.hidden, features, rngs, {.weight_init = init}},
         .dropout = {config.residual_dropout, rngs}});
  }
  return model;
}

}  // namespace gpt2
