#pragma once

#include <tendril/io/members.hpp>
#include <tendril/nn/init.hpp>
#include <tendril/state/rngs.hpp>
#include <tendril/tree/fields.hpp>

// A layer's parameters are made on the default device, from the stream "params". A constructor
// throws ValueError for a size below 1, and DTypeError for a dtype that is not floating.

namespace tendril::nn {

struct LinearOptions {
  bool bias = true;
  DType dtype = default_dtype();
  Initializer weight_init = init::lecun_normal();
  Initializer bias_init = init::zeros();
};

/// `matmul(x, weight) + bias`.
struct Linear {
  Linear(Integer in, Integer out, const Rngs& rngs, const LinearOptions& options = {});

  /// From [..., in] to [..., out]. Throws ShapeError for another input.
  Tensor operator()(const Tensor& x) const;

  /// [in, out].
  Param weight;
  /// [out], or without a value.
  Param bias;

  static constexpr io::detail::LayerMember tendril_members[] = {
      {"weight", io::detail::Role::kWeight}, {"bias", io::detail::Role::kParameter}};
  TENDRIL_FIELDS(weight, bias)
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

  /// [count, features].
  Param weight;

  TENDRIL_FIELDS(weight)
};

}  // namespace tendril::nn
