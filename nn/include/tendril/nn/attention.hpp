#pragma once

#include <optional>
#include <vector>

#include <tendril/tensor.hpp>

namespace tendril::nn {

struct AttentionOptions {
  /// Added to the scaled scores. Each broadcasts to [..., heads, queries, keys], and may hold -inf.
  std::vector<Tensor> biases{};
  /// Bools that broadcast to [..., heads, queries, keys]: true where a query may see a key.
  std::optional<Tensor> mask{};
  /// Query `i` sees the keys up to `i + keys - queries`, so the last query sees the last key.
  bool causal = false;
  /// Multiplies each `q · k`. By default it is `1 / sqrt(width)`.
  std::optional<double> scale{};
  /// The share of the weights that are zeroed; the others are divided by `1 - dropout`. Above 0 it
  /// needs a `dropout_key`, and the matrix of scores is held in memory.
  double dropout = 0;
  std::optional<Tensor> dropout_key{};
};

/// `softmax(scale * q · k + biases)` over the keys that a query may see, times `v`, without a
/// matrix of scores in memory. A query that sees no key gives zeros, with gradient 0.
///
/// From `q` [..., queries, heads, width], `k` [..., keys, key heads, width] and
/// `v` [..., keys, key heads, value width] to [..., queries, heads, value width], in their promoted
/// dtype. The leading axes broadcast. Each key head serves a run of `heads / key heads` heads.
/// Throws ShapeError if the sizes do not fit, and DTypeError for a mask that is not bool or a bias
/// that is.
Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v,
                 const AttentionOptions& options = {});

/// The attention of AlphaFold's Evoformer, in which all R rows share a pair bias: from
/// `q` [B, R, M, H, D], `k` [B, R, L, H, D], `v` [B, R, L, H, E], `mask` [B, R, L] and
/// `bias` [B, H, M, L] to [B, R, M, H, E]. B may be any number of axes, or none. A key is hidden
/// where `mask` is false or 0, and a value other than 0 and 1 is an error. Throws ShapeError if the
/// sizes do not fit.
Tensor evoformer_attention(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& mask,
                           const Tensor& bias);

}  // namespace tendril::nn
