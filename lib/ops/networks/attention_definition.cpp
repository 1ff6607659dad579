#include "ops/networks/attention_definition.hpp"

#include <cmath>

#include <tendril/backend/attention_attributes.hpp>
#include <tendril/default_device.hpp>
#include <tendril/ops/random.hpp>

#include "ops/creation/creation.hpp"
#include "ops/family.hpp"

namespace tendril::detail {
namespace {

using backend::AttentionAttributes;

/// Moves tensors between the primitive's layout and matrices [..., key heads, rows, width], in
/// which the heads that share a key head lie one under another.
class Heads {
 public:
  explicit Heads(const Call& call)
      : leading_(backend::sizes(call[0]).first(static_cast<std::size_t>(call[0].ndim() - 3))),
        key_heads_(call[1].shape()[-2]),
        working_(working_dtype(call[0].dtype())) {}

  DType working() const { return working_; }

  /// From [..., heads, length, width].
  Tensor grouped(const Tensor& x) const {
    const Shape shape = x.shape();
    const std::int64_t group = key_heads_ == 0 ? 0 : shape[-3] / key_heads_;
    return reshaped(x, {key_heads_, group * shape[-2], shape[-1]});
  }

  /// From [..., length, heads, width].
  Tensor matrices(const Tensor& x) const { return grouped(swapaxes(x.astype(working_), -3, -2)); }

  /// The way back from `matrices`, to the length, heads and dtype of `like`.
  Tensor restored(const Tensor& x, const Tensor& like) const {
    const Shape shape = like.shape();
    return swapaxes(reshaped(x, {shape[-2], shape[-3], x.shape()[-1]}), -3, -2)
        .astype(like.dtype());
  }

  Tensor reshaped(const Tensor& x, const Shape& last) const {
    return reshape(x, joined({leading_, last}));
  }

 private:
  Shape leading_;
  std::int64_t key_heads_;
  DType working_;
};

/// [..., heads, queries, keys], with -inf where a key is hidden.
Tensor scores_of(const Call& call, std::span<const Input> terms, const Heads& heads) {
  const auto& attributes = call.attributes.as<AttentionAttributes>();
  const Shape q = call[0].shape();
  const std::int64_t queries = q[-3];
  const std::int64_t keys = call[1].shape()[-3];
  Tensor scores = heads.reshaped(
      matmul(heads.matrices(call[0]) * attributes.scale, matrix_transpose(heads.matrices(call[1]))),
      {q[-2], queries, keys});
  for (const Input& term : terms) {
    scores = term->dtype() == bool_ ? where(*term, std::move(scores), -INFINITY)
                                    : std::move(scores) + term->astype(heads.working());
  }
  if (attributes.causal) {
    const Device device = scores.device();
    const Tensor last_seen = leading_iota(queries, 2, device) + (keys - queries);
    scores = where(iota(keys, device) <= last_seen, std::move(scores), -INFINITY);
  }
  return scores;
}

struct Softmax {
  Tensor weights;
  Tensor largest;
  Tensor total;
};

/// A row of -inf has weights of 0, and so do all its derivatives.
Softmax softmax_of(const Tensor& scores) {
  Tensor largest = scores.size() == 0 ? sum(scores, -1, keepdims) : max(scores, -1, keepdims);
  largest = where(largest == -INFINITY, 0, largest);
  const Tensor powers = exp(scores - largest);
  const Tensor total = sum(powers, -1, keepdims);
  return {powers / where(total == 0, 1, total), largest, total};
}

}  // namespace

void define_attention(const Call& call, std::span<Tensor> outputs) {
  const Heads heads(call);
  const Softmax softmax = softmax_of(scores_of(call, call.inputs.subspan(3), heads));
  outputs[0] =
      heads.restored(matmul(heads.grouped(softmax.weights), heads.matrices(call[2])), call[0]);
  outputs[1] = concat({softmax.largest, softmax.total}, -1);
}

Tensor attention_with_dropout(const Call& call, const WeightDropout& dropout) {
  const Heads heads(call);
  const Tensor weights = softmax_of(scores_of(call, call.inputs.subspan(3), heads)).weights;
  const double keep = 1 - dropout.rate;
  const DefaultDevice beside_weights(weights.device());
  const Tensor kept =
      random::uniform(dropout.key.to(weights.device()), weights.shape(), float32) < keep;
  const Tensor sums = matmul(heads.grouped(where(kept, weights, 0)), heads.matrices(call[2]));
  return heads.restored(sums * (keep == 0 ? 0 : 1 / keep), call[0]);
}

// It reads neither the result nor the log-sum-exp, so the latter never gets a cotangent.
void define_attention_backward(const Call& call, std::span<Tensor> outputs) {
  const auto& attributes = call.attributes.as<AttentionAttributes>();
  const Heads heads(call);
  const Tensor scores = scores_of(call, call.inputs.subspan(3, call.inputs.size() - 6), heads);
  const Tensor weights = heads.grouped(softmax_of(scores).weights);
  const Tensor d_result = heads.matrices(*call.inputs.back());
  const Tensor d_weights = matmul(d_result, matrix_transpose(heads.matrices(call[2])));
  const Tensor d_scores = weights * (d_weights - sum(weights * d_weights, -1, keepdims));
  const auto cotangent_of = [&](std::int64_t input) {
    switch (input) {
      case 0:
        return matmul(d_scores, heads.matrices(call[1])) * attributes.scale;
      case 1:
        return matmul(matrix_transpose(d_scores), heads.matrices(call[0])) * attributes.scale;
      case 2:
        return matmul(matrix_transpose(weights), d_result);
      default:
        return backend::sum_to_shape(reshape(d_scores, scores.shape()),
                                     backend::sizes(call[input]));
    }
  };
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::int64_t input = attributes.wanted[i];
    outputs[i] = input < 3 ? heads.restored(cotangent_of(input), call[input])
                           : cotangent_of(input).astype(call[input].dtype());
  }
}

}  // namespace tendril::detail
