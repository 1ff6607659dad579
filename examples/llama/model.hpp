#pragma once

// The members have the names of the published files, so loading needs no table of names.

#include <cstdint>
#include <optional>
#include <vector>

#include <tendril/nn/gated_mlp.hpp>
#include <tendril/nn/key_value_cache.hpp>
#include <tendril/nn/linear.hpp>
#include <tendril/nn/normalization.hpp>
#include <tendril/nn/rotary.hpp>
#include <tendril/state/filter.hpp>
#include <tendril/tree/static.hpp>

#include "config.hpp"

namespace llama {

namespace td = tendril;
namespace nn = td::nn;

struct Attention {
  nn::Linear q_proj;
  nn::Linear k_proj;
  nn::Linear v_proj;
  nn::Linear o_proj;
  nn::KeyValueCache cache;

  td::Tensor operator()(const td::Tensor& x, const nn::Rotary& rotary) const;
};

struct Block {
  nn::RMSNorm input_layernorm;
  Attention self_attn;
  nn::RMSNorm post_attention_layernorm;
  nn::GatedMLP mlp;

  /// `x` is float32, and what is added to it is computed in `dtype`.
  td::Tensor operator()(td::Tensor x, const nn::Rotary& rotary, td::DType dtype) const;
};

struct Decoder {
  nn::Embedding embed_tokens;
  std::vector<Block> layers;
  nn::RMSNorm norm;
};

struct Model {
  Decoder model;
  std::optional<nn::Linear> lm_head;
  td::Static<Config> config;
  /// Of the activations inside a block, and of the cache.
  td::Static<td::DType> dtype;

  /// The logits of the token after each of `ids` [..., length].
  td::Tensor operator()(const td::Tensor& ids) const { return logits(features(ids)); }

  // As language::LanguageModel asks.
  td::Tensor features(const td::Tensor& ids) const;
  td::Tensor logits(const td::Tensor& features) const;
  std::int64_t context() const { return config->context; }
  void start_decoding(std::int64_t max_length);
  static td::Filter trained() { return td::of_kind<nn::LoraParam>; }
};

/// An untrained model on the default device, with matrices and activations of `dtype`.
Model make_model(const Config& config, td::DType dtype, const td::Rngs& rngs);

}  // namespace llama
