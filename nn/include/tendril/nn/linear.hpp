#pragma once

#include <optional>

#include <tendril/detail/settings.hpp>
#include <tendril/io/members.hpp>
#include <tendril/nn/init.hpp>
#include <tendril/state/rngs.hpp>
#include <tendril/tree/fields.hpp>

// A layer's parameters are made on the default device, from the stream "params". A constructor
// throws ValueError for a size below 1, and DTypeError for a dtype that is not floating.

namespace tendril::kinds {

/// The codes and the scales of quantised weights, which are not trained.
struct Quantized {};
/// A Param of a low-rank adapter.
struct LoraParam : Param {};
/// The factor of such an adapter, which is not trained.
struct LoraScale {};

}  // namespace tendril::kinds

namespace tendril::nn {

/// The Variables of those kinds.
using Quantized = Variable<kinds::Quantized>;
using LoraParam = Variable<kinds::LoraParam>;

/// The weights of a layer after `quantize`: each is its code times the scale of its group.
struct QuantizedWeight {
  /// int8, [out, in] for a Linear and [count, features] for an Embedding.
  Quantized codes;
  /// One for every 64 codes of a row, in the dtype that the weights had.
  Quantized scales;
};

/// What `add_lora` gives a Linear. The layer acts as if its weight were `weight + scale * a b`.
struct Lora {
  /// [in, rank].
  LoraParam a;
  /// [rank, out].
  LoraParam b;
  /// 0-d.
  Variable<kinds::LoraScale> scale;
};

struct LinearOptions {
  bool bias = true;
  DType dtype = default_dtype();
  Initializer weight_init = init::lecun_normal();
  Initializer bias_init = init::zeros();
};

/// `matmul(x, weight) + bias`.
struct Linear : tendril::detail::settings::Watched<Linear> {
  Linear(Integer in, Integer out, const Rngs& rngs, const LinearOptions& options = {});

  /// From [..., in] to [..., out]. Throws ShapeError for another input.
  Tensor operator()(const Tensor& x) const;

  /// [in, out]; without a value once the layer is quantised.
  Param weight;
  /// [out], or without a value.
  Param bias;
  std::optional<QuantizedWeight> quantized;
  std::optional<Lora> lora;

  static constexpr io::detail::LayerMember tendril_members[] = {
      {"weight", io::detail::Role::kMatrix}, {"bias", io::detail::Role::kParameter}};
  TENDRIL_FIELDS(weight, bias, quantized, lora)

 private:
  friend Watched;
  void list_settings() const;
};

struct EmbeddingOptions {
  DType dtype = default_dtype();
  /// By default normal, with variance `1 / features`.
  Initializer weight_init{};
};

/// A table with a row of features for each of `count` ids.
struct Embedding {
  Embedding(Integer count, Integer features, const Rngs& rngs,
            const EmbeddingOptions& options = {});

  /// From integers [...] to their rows, [..., features]. Throws IndexError for one that is
  /// negative or too large.
  Tensor operator()(const Tensor& ids) const;

  /// From [..., features] to the product with each row, [..., count]: the logits of a language
  /// model whose output weights are tied to its embedding.
  Tensor attend(const Tensor& x) const;

  /// [count, features]; without a value once the layer is quantised.
  Param weight;
  std::optional<QuantizedWeight> quantized;

  TENDRIL_FIELDS(weight, quantized)
};

}  // namespace tendril::nn
