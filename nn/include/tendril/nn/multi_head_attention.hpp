#pragma once

#include <cstdint>
#include <optional>

#include <tendril/detail/settings.hpp>
#include <tendril/io/members.hpp>
#include <tendril/nn/dropout.hpp>
#include <tendril/nn/key_value_cache.hpp>
#include <tendril/nn/linear.hpp>
#include <tendril/nn/mode.hpp>
#include <tendril/nn/rotary.hpp>

namespace tendril::nn {

struct MultiHeadAttentionOptions {
  /// A position sees only itself and those before it.
  bool causal = false;
  /// By default `features / heads`.
  std::optional<std::int64_t> head_width{};
  /// How many heads the keys and values have: a divisor of `heads`, and by default that.
  std::optional<std::int64_t> key_heads{};
  /// The features of what keys and values are made from; by default `features`.
  std::optional<std::int64_t> context_features{};
  /// In training, the share of the attention weights that are zeroed.
  double dropout = 0;
  bool bias = true;
  DType dtype = default_dtype();
  Initializer weight_init = init::lecun_normal();
  Initializer bias_init = init::zeros();
};

/// `attention` between linear maps of its input, and a linear map of the result.
struct MultiHeadAttention : tendril::detail::settings::Watched<MultiHeadAttention> {
  /// Throws ValueError if the heads do not divide the features, or the key heads the heads.
  MultiHeadAttention(Integer features, Integer heads, const Rngs& rngs,
                     const MultiHeadAttentionOptions& options = {});

  /// Self-attention over [..., length, features], which gives that shape. While decoding, `x` is
  /// only the new positions, as for `KeyValueCache::attend`.
  Tensor operator()(const Tensor& x, const AttentionOptions& options = {}) const;

  /// The same with the queries and keys turned by `rotary`, which has the positions of `x`.
  Tensor operator()(const Tensor& x, const Rotary& rotary,
                    const AttentionOptions& options = {}) const;

  /// Attention from `x` to `context` [..., keys, context features]. It never uses the cache.
  Tensor operator()(const Tensor& x, const Tensor& context,
                    const AttentionOptions& options = {}) const;

  Linear query;
  Linear key;
  Linear value;
  Linear out;
  KeyValueCache cache;
  bool causal;
  /// The rate and the random stream, if the layer was made with dropout.
  std::optional<Dropout> dropout;

  static constexpr io::detail::LayerMember tendril_members[] = {
      {"causal", io::detail::Role::kSetting},
      {"query.weight", io::detail::Role::kPacked, "in_proj_weight"},
      {"key.weight", io::detail::Role::kPacked, "in_proj_weight"},
      {"value.weight", io::detail::Role::kPacked, "in_proj_weight"},
      {"query.bias", io::detail::Role::kPacked, "in_proj_bias"},
      {"key.bias", io::detail::Role::kPacked, "in_proj_bias"},
      {"value.bias", io::detail::Role::kPacked, "in_proj_bias"},
      {"query.weight", io::detail::Role::kState, "q_proj_weight"},
      {"key.weight", io::detail::Role::kState, "k_proj_weight"},
      {"value.weight", io::detail::Role::kState, "v_proj_weight"},
      {"out", io::detail::Role::kState, "out_proj"},
      {"query", io::detail::Role::kState, "q_proj"},
      {"key", io::detail::Role::kState, "k_proj"},
      {"value", io::detail::Role::kState, "v_proj"},
      {"out", io::detail::Role::kState, "o_proj"}};
  TENDRIL_FIELDS(query, key, value, out, cache, causal, dropout)

 private:
  friend Watched;
  void list_settings() const;
};

namespace detail {

void start_cache(MultiHeadAttention& layer, DecodingOptions options);

inline void start_cache(KeyValueCache& cache, const DecodingOptions& options) {
  cache.start(options);
}

}  // namespace detail

/// Starts every KeyValueCache in a model, or starts it again for a new sequence.
template <detail::Changeable T>
void start_decoding(T&& model, const DecodingOptions& options) {
  detail::change_parts<MultiHeadAttention, KeyValueCache>(
      "start_decoding", model, [&](auto& part) { detail::start_cache(part, options); });
}

/// Stops every KeyValueCache in a model.
template <detail::Changeable T>
void stop_decoding(T&& model) {
  detail::change_parts<KeyValueCache>("stop_decoding", model,
                                      [](KeyValueCache& cache) { cache.stop(); });
}

}  // namespace tendril::nn
