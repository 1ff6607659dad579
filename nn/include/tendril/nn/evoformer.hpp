#pragma once

#include <cstdint>
#include <optional>

#include <tendril/detail/settings.hpp>
#include <tendril/io/members.hpp>
#include <tendril/nn/dropout.hpp>
#include <tendril/nn/linear.hpp>
#include <tendril/nn/normalization.hpp>

// The Evoformer block of AlphaFold 2, and its layers. For S sequences of N residues, `msa` is
// [..., S, N, msa features] and `pair` is [..., N, N, pair features]. A mask has the shape of its
// input without the features, and hides where it is false or 0. Other shapes are a ShapeError, and
// a negative value, as in an additive mask, is an error too.
//
// Each layer normalises its input and gives an update of that shape, which the block adds. A
// constructor throws ValueError for a size below 1 or a rate outside [0, 1].

namespace tendril::nn {

/// The defaults are AlphaFold's.
struct EvoformerOptions {
  std::int64_t msa_features = 256;
  std::int64_t pair_features = 128;
  std::int64_t msa_heads = 8;
  std::int64_t pair_heads = 4;
  std::int64_t head_width = 32;
  /// Of each projection in the outer product mean.
  std::int64_t outer_features = 32;
  /// Of each factor in a triangle multiplication.
  std::int64_t triangle_features = 128;
  /// A transition is this many times as wide as its input.
  std::int64_t transition_factor = 4;
  double msa_dropout = 0.15;
  double pair_dropout = 0.25;
  /// The weights of gates and of each layer's last projection start as zeros, so a new block
  /// returns its input.
  bool zero_init = true;
  DType dtype = default_dtype();
};

/// `out(sigmoid(gate(x)) * attention(query(x), key(x), value(x)))`, the core of the three attention
/// layers. It does not normalise.
struct GatedAttention : tendril::detail::settings::Watched<GatedAttention> {
  GatedAttention(Integer features, Integer heads, const Rngs& rngs,
                 const EvoformerOptions& options = {});

  /// Self-attention within each row of `x` [..., rows, length, features]. All rows share `bias`
  /// [..., heads, length, length].
  Tensor operator()(const Tensor& x, const std::optional<Tensor>& mask = {},
                    const std::optional<Tensor>& bias = {}) const;

  Linear query;
  Linear key;
  Linear value;
  Linear gate;
  Linear out;
  std::int64_t heads;

  static constexpr io::detail::LayerMember tendril_members[] = {
      {"heads", io::detail::Role::kSetting}};
  TENDRIL_FIELDS(query, key, value, gate, out, heads)

 private:
  friend Watched;
  void list_settings() const;
};

/// Attention among the residues of each sequence, with a bias from the pair representation.
struct MsaRowAttention {
  explicit MsaRowAttention(const Rngs& rngs, const EvoformerOptions& options = {});

  Tensor operator()(const Tensor& msa, const Tensor& pair,
                    const std::optional<Tensor>& msa_mask = {}) const;

  LayerNorm norm;
  LayerNorm pair_norm;
  Linear pair_bias;
  GatedAttention attention;

  TENDRIL_FIELDS(norm, pair_norm, pair_bias, attention)
};

/// Attention among the sequences at each residue.
struct MsaColumnAttention {
  explicit MsaColumnAttention(const Rngs& rngs, const EvoformerOptions& options = {});

  Tensor operator()(const Tensor& msa, const std::optional<Tensor>& mask = {}) const;

  LayerNorm norm;
  GatedAttention attention;

  TENDRIL_FIELDS(norm, attention)
};

/// `out(relu(hidden(norm(x))))`, over [..., features].
struct Transition {
  Transition(Integer features, const Rngs& rngs, const EvoformerOptions& options = {});

  Tensor operator()(const Tensor& x) const;

  LayerNorm norm;
  Linear hidden;
  Linear out;

  TENDRIL_FIELDS(norm, hidden, out)
};

/// From the MSA to an update of the pair representation: the outer product of `left` at residue i
/// and `right` at residue j, summed over the sequences that show both, projected, and divided by
/// 1e-3 plus their count.
struct OuterProductMean {
  explicit OuterProductMean(const Rngs& rngs, const EvoformerOptions& options = {});

  Tensor operator()(const Tensor& msa, const std::optional<Tensor>& mask = {}) const;

  LayerNorm norm;
  Linear left;
  Linear right;
  /// Row `c * outer features + d` weighs feature c of `left` times feature d of `right`.
  Linear out;

  TENDRIL_FIELDS(norm, left, right, out)
};

/// Updates the pair (i, j) from the other two edges of each triangle (i, j, k).
struct TriangleMultiplication : tendril::detail::settings::Watched<TriangleMultiplication> {
  /// The sum over k of `left[i, k] * right[j, k]`, or of `left[k, i] * right[k, j]`.
  enum class Edges : std::uint8_t { outgoing, incoming };

  TriangleMultiplication(Edges edges, const Rngs& rngs, const EvoformerOptions& options = {});

  Tensor operator()(const Tensor& pair, const std::optional<Tensor>& mask = {}) const;

  LayerNorm norm;
  Linear left;
  Linear left_gate;
  Linear right;
  Linear right_gate;
  LayerNorm product_norm;
  Linear gate;
  Linear out;
  Edges edges;

  static constexpr io::detail::LayerMember tendril_members[] = {
      {"edges", io::detail::Role::kSetting}};
  TENDRIL_FIELDS(norm, left, left_gate, right, right_gate, product_norm, gate, out, edges)

 private:
  friend Watched;
  void list_settings() const;
};

/// Attention from the pair (i, j) to the pairs that share one of its nodes.
struct TriangleAttention : tendril::detail::settings::Watched<TriangleAttention> {
  /// The keys (i, k) with a bias from (j, k), or the keys (k, j) with a bias from (k, i).
  enum class Around : std::uint8_t { starting_node, ending_node };

  TriangleAttention(Around around, const Rngs& rngs, const EvoformerOptions& options = {});

  Tensor operator()(const Tensor& pair, const std::optional<Tensor>& mask = {}) const;

  LayerNorm norm;
  Linear pair_bias;
  GatedAttention attention;
  Around around;

  static constexpr io::detail::LayerMember tendril_members[] = {
      {"around", io::detail::Role::kSetting}};
  TENDRIL_FIELDS(norm, pair_bias, attention, around)

 private:
  friend Watched;
  void list_settings() const;
};

/// What a block takes and gives, and so the carry of a `scan` over blocks.
struct MsaAndPair {
  Tensor msa;
  Tensor pair;
};

/// One that is left out hides nothing.
struct EvoformerMasks {
  std::optional<Tensor> msa{};
  std::optional<Tensor> pair{};
};

/// Adds the update of each layer in turn, through the Dropout that follows it, if any.
struct EvoformerBlock {
  explicit EvoformerBlock(const Rngs& rngs, const EvoformerOptions& options = {});

  MsaAndPair operator()(const MsaAndPair& x, const EvoformerMasks& masks = {}) const;

  MsaRowAttention row_attention;
  Dropout row_dropout;
  MsaColumnAttention column_attention;
  Transition msa_transition;
  OuterProductMean outer_product_mean;
  TriangleMultiplication outgoing;
  Dropout outgoing_dropout;
  TriangleMultiplication incoming;
  Dropout incoming_dropout;
  TriangleAttention starting;
  Dropout starting_dropout;
  TriangleAttention ending;
  Dropout ending_dropout;
  Transition pair_transition;

  TENDRIL_FIELDS(row_attention, row_dropout, column_attention, msa_transition, outer_product_mean,
                 outgoing, outgoing_dropout, incoming, incoming_dropout, starting, starting_dropout,
                 ending, ending_dropout, pair_transition)
};

}  // namespace tendril::nn
