#pragma once

#include <cstdint>
#include <vector>

#include <tendril/nn/dropout.hpp>
#include <tendril/nn/linear.hpp>
#include <tendril/nn/multi_head_attention.hpp>
#include <tendril/nn/normalization.hpp>
#include <tendril/state/filter.hpp>

#include "config.hpp"

namespace gpt2 {

namespace td = tendril;
namespace nn = td::nn;

struct Block {
  nn::LayerNorm attention_norm;
  nn::MultiHeadAttention attention;
  nn::LayerNorm perceptron_norm;
  nn::Linear widen;
  nn::Linear narrow;
  nn::Dropout dropout;

  td::Tensor operator()(td::Tensor x) const;
};

struct Model {
  nn::Embedding tokens;
  nn::Embedding positions;
  nn::Dropout dropout;
  std::vector<Block> blocks;
  nn::LayerNorm norm;

  /// The logits of the token after each of `ids` [..., length].
  td::Tensor operator()(const td::Tensor& ids) const { return logits(features(ids)); }

  // As language::LanguageModel asks.
  td::Tensor features(const td::Tensor& ids) const;
  td::Tensor logits(const td::Tensor& features) const { return tokens.attend(features); }
  void start_decoding(std::int64_t max_length) {
    nn::start_decoding(blocks, {.max_length = max_length});
  }
  static td::Filter trained() { return td::of_kind<td::Param>; }
  std::int64_t context() const { return positions.weight.value().shape()[0]; }
};

/// An untrained model on the default device, in training mode.
Model make_model(const Config& config, const td::Rngs& rngs,
                 const nn::Initializer& init = nn::init::normal(0.02));

}  // namespace gpt2
