#pragma once

#include <cstdint>
#include <optional>

#include <tendril/io/members.hpp>
#include <tendril/nn/key_value_cache.hpp>
#include <tendril/nn/linear.hpp>
#include <tendril/nn/mode.hpp>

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
  bool bias = true;
  DType dtype = default_dtype();
  Initializer weight_init = init::lecun_normal();
  Initializer bias_init = init::zeros();
};

/// `attention` between linear maps of its input, and a linear map of the result.
struct MultiHeadAttention {
  /// Throws ValueError if the heads do not divide the features, or the key heads the heads.
  MultiHeadAttention(Integer features, Integer heads, const Rngs& rngs,
                     const MultiHeadAttentionOptions& options = {});

  /// Self-attention over [..., length, features], which gives that shape. While decoding, `x` is
  /// only the new positions, as for `KeyValueCache::attend`.
  Tensor operator()(const Tensor& x, const AttentionOptions& options = {}) const;

  /// Attention from `x` to `context` [..., keys, context features]. It never uses the cache.
  Tensor operator()(const Tensor& x, const Tensor& context,
                    const AttentionOptions& options = {}) const;

  Linear query;
  Linear key;
  Linear value;
  Linear out;
  KeyValueCache cache;
  bool causal;

  static constexpr io::detail::LayerMember tendril_members[] = {
      {"causal", io::detail::Role::kSetting}};
  TENDRIL_FIELDS(query, key, value, out, cache, causal)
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
