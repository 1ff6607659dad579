// Attention: the checks of its arguments, its two primitives and their rules.

#include <cmath>
#include <vector>

#include <tendril/backend/attention_attributes.hpp>
#include <tendril/ops/attention.hpp>

#include "ops/attention_definition.hpp"
#include "ops/family.hpp"

namespace tendril::detail {
namespace {

using backend::AttentionAttributes;

constexpr Primitive kAttention{.name = "attention", .definition = define_attention};

Sizes leading_sizes(Sizes shape) { return shape.first(shape.size() - 3); }

/// The shape of the scores, [..., heads, queries, keys].
Shape checked_scores(std::string_view op, const Shape& q, const Shape& k, const Shape& v) {
  const auto refuse = [&](std::string_view reason) {
    fail<ShapeError>(op, ": q ", q, ", k ", k, " and v ", v, " do not fit; ", reason);
  };
  if (q.size() < 3 || k.size() < 3 || v.size() < 3) {
    refuse("each is [..., length, heads, width], so give a single head an axis of size 1");
  }
  if (q[-1] != k[-1]) {
    refuse("q and k must have the same width, which is their last size");
  }
  if (k[-3] != v[-3] || k[-2] != v[-2]) {
    refuse("k and v must have the same length and heads, in [..., length, heads, width]");
  }
  if (k[-2] == 0 ? q[-2] != 0 : q[-2] % k[-2] != 0) {
    refuse("the heads of q must be a multiple of those of k, in [..., length, heads, width]");
  }
  Shape leading = leading_sizes(q);
  if (!broadcast_with(leading, leading_sizes(k)) || !broadcast_with(leading, leading_sizes(v))) {
    refuse("the sizes before [length, heads, width] must match or be 1");
  }
  return joined({leading, Shape{q[-2], q[-3], k[-3]}});
}

/// A bias or a mask with as many axes as the scores.
Tensor aligned_term(std::string_view op, std::string_view role, const Tensor& term,
                    const Shape& scores) {
  const Sizes shape = checked_sizes(op, term);
  if (!broadcasts_to(shape, scores)) {
    fail<ShapeError>(op, ": a ", role, " of shape ", Shape(shape), " does not broadcast to ",
                     scores, ", which is [..., heads, queries, keys]; give it a size of 1 along ",
                     "each axis that shares it");
  }
  return reshape(term, joined({repeated(scores.size() - shape.size(), 1), shape}));
}

double checked_scale(std::string_view op, std::optional<double> scale, std::int64_t width) {
  if (scale && !std::isfinite(*scale)) {
    fail<ValueError>(op, ": the scale must be finite, not ", *scale);
  }
  return scale.value_or(width == 0 ? 1 : 1 / std::sqrt(static_cast<double>(width)));
}

}  // namespace

Tensor attend(std::string_view op, const Tensor& q, const Tensor& k, const Tensor& v,
              std::span<const Tensor> biases, const std::optional<Tensor>& mask, bool causal,
              std::optional<double> scale) {
  const Shape scores =
      checked_scores(op, checked_sizes(op, q), checked_sizes(op, k), checked_sizes(op, v));
  const DType dtype =
      floating_dtype(tendril::result_type(tendril::result_type(q.dtype(), k.dtype()), v.dtype()));
  std::vector<Tensor> operands;
  operands.reserve(biases.size() + 4);
  for (const Tensor* x : {&q, &k, &v}) {
    const Shape shape = joined({leading_sizes(scores), backend::sizes(*x).last(3)});
    operands.push_back(broadcast_to(x->astype(dtype), shape));
  }
  for (const Tensor& bias : biases) {
    const Tensor term = aligned_term(op, "bias", bias, scores);
    if (term.dtype() == bool_) {
      fail<DTypeError>(op, ": a bias of shape ", bias.shape(), " is bool; pass it as the mask");
    }
    operands.push_back(is_floating(term.dtype()) ? term : term.astype(working_dtype(dtype)));
  }
  if (mask) {
    operands.push_back(aligned_term(op, "mask", *mask, scores));
    if (mask->dtype() != bool_) {
      fail<DTypeError>(op, ": the mask is ", mask->dtype(), ", not bool; pass `mask != 0` if it ",
                       "holds 0 and 1, or pass it as a bias if it is to be added");
    }
  }
  const std::vector<Input> inputs(operands.begin(), operands.end());
  const AttentionAttributes attributes{checked_scale(op, scale, q.shape()[-1]), causal};
  std::array<Tensor, 2> outputs;
  dispatch({kAttention, inputs, attributes}, outputs);
  return std::move(outputs[0]);
}

}  // namespace tendril::detail
