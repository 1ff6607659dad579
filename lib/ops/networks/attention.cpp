// Attention: the checks of its arguments, its two primitives and their rules.

#include "cpu/attention/attention.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include <absl/container/inlined_vector.h>

#include <tendril/backend/attention_attributes.hpp>
#include <tendril/ops/attention.hpp>

#include "ops/family.hpp"
#include "ops/networks/attention_definition.hpp"
#include "ops/structural_zeros.hpp"

namespace tendril::detail {
namespace {

using backend::AttentionAttributes;

/// q, k and v come before the terms, and as many inputs of the backward pass after them.
constexpr std::size_t kFirstTerm = 3;
constexpr std::size_t kAfterTerms = 3;

Sizes leading_sizes(Sizes shape) { return shape.first(shape.size() - 3); }

const AttentionAttributes& attributes_of(const Call& call) {
  return call.attributes.as<AttentionAttributes>();
}

template <auto Kernel>
void run_on_views(const Call& call, std::span<Tensor> outputs) {
  absl::InlinedVector<cpu::ArrayView, 12> views;
  for (const Tensor& output : outputs) {
    views.push_back(view_of(output));
  }
  for (const Input& input : call.inputs) {
    views.push_back(view_of(*input));
  }
  const std::span<const cpu::ArrayView> all = views;
  Kernel(all.first(outputs.size()), all.subspan(outputs.size()), attributes_of(call));
}

void dispatch_on(const Primitive& primitive, std::span<const Tensor> operands,
                 backend::Attributes attributes, std::span<Tensor> outputs) {
  const absl::InlinedVector<Input, 8> inputs(operands.begin(), operands.end());
  dispatch({primitive, inputs, attributes}, outputs);
}

/// The batch becomes one more leading axis. A term stays shared along it, unless each example is to
/// get a cotangent of its own.
template <std::size_t AfterTerms>
void batch_attention(Batch& rule) {
  const Call& call = rule.call();
  const Shape& wanted = attributes_of(call).wanted;
  std::vector<Tensor> operands(call.inputs.size());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const bool is_shared = i >= kFirstTerm && i + AfterTerms < operands.size() &&
                           !rule.batched(i) &&
                           std::ranges::count(wanted, static_cast<std::int64_t>(i)) == 0;
    operands[i] = is_shared ? expand_dims(rule.input(i)) : rule.batched_input(i);
  }
  dispatch_on(call.primitive, operands, call.attributes, rule.outputs());
}

/// The kernel serves unless it meets a NaN, since the definition holds all the scores.
void backward_sparse(Sparse& rule) {
  rule.run();
  if (!rule.has_clean_outputs()) {
    rule.expand();
    return;
  }
  const Tensor queries = any(rule.pattern(rule.call().inputs.size() - 1), -1, keepdims);
  const Shape& wanted = attributes_of(rule.call()).wanted;
  for (std::size_t i = 0; i < wanted.size() && wanted[i] < std::int64_t{kFirstTerm}; ++i) {
    rule.mark(wanted[i] == 0 ? queries : any(queries, {-3, -2}, keepdims), i);
  }
}

constexpr Primitive kAttentionBackward{
    .name = "attention_backward",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          for (std::size_t i = 0; i < outputs.size(); ++i) {
            outputs[i] = backend::spec_of(call[attributes_of(call).wanted[i]]);
          }
        },
    .kernel = run_on_views<cpu::attend_backward>,
    .definition = define_attention_backward,
    .batch = batch_attention<kAfterTerms>,
    .sparse = backward_sparse,
};

void pull_back(Backward& rule) {
  AttentionAttributes attributes = rule.attributes().as<AttentionAttributes>();
  std::vector<Tensor> operands;
  operands.reserve(rule.input_count() + kAfterTerms);
  for (std::size_t i = 0; i < rule.input_count(); ++i) {
    operands.push_back(rule.input(i));
    if (rule.needs(i)) {
      attributes.wanted.push_back(i);
    }
  }
  operands.insert(operands.end(), {rule.output(0), rule.output(1), rule.cotangent(0)});
  std::vector<Tensor> cotangents(attributes.wanted.size());
  dispatch_on(kAttentionBackward, operands, attributes, cotangents);
  for (std::size_t i = 0; i < cotangents.size(); ++i) {
    rule.add_cotangent(attributes.wanted[i], std::move(cotangents[i]));
  }
}

constexpr Primitive kAttention{
    .name = "attention",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          const Shape q = call[0].shape();
          outputs[0].shape = joined({leading_sizes(q), Shape{q[-3], q[-2], call[2].shape()[-1]}});
          outputs[0].dtype = call[0].dtype();
          outputs[1].shape = joined({leading_sizes(q), Shape{q[-2], q[-3], 2}});
          outputs[1].dtype = working_dtype(call[0].dtype());
        },
    .kernel = run_on_views<cpu::attend>,
    .definition = define_attention,
    .vjp = pull_back,
    .batch = batch_attention<0>,
    .residuals = always({.inputs = kAllValues, .outputs = kAllValues}),
};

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

PrimitiveList attention_primitives() { return list_primitives<kAttention, kAttentionBackward>(); }

Tensor attend(std::string_view op, const Tensor& q, const Tensor& k, const Tensor& v,
              std::span<const Tensor> biases, const std::optional<Tensor>& mask, bool causal,
              std::optional<double> scale, const std::optional<WeightDropout>& dropout) {
  const Shape scores =
      checked_scores(op, checked_sizes(op, q), checked_sizes(op, k), checked_sizes(op, v));
  const DType dtype =
      floating_dtype(tendril::result_type(tendril::result_type(q.dtype(), k.dtype()), v.dtype()));
  std::vector<Tensor> operands;
  operands.reserve(biases.size() + 4);
  for (const Tensor* x : {&q, &k, &v}) {
    const Shape shape = joined({leading_sizes(scores), backend::sizes(*x).last(3)});
    operands.push_back(broadcast_to(promoted("attention", *x, dtype), shape));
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
  const AttentionAttributes attributes{checked_scale(op, scale, q.shape()[-1]), causal};
  if (dropout) {
    const std::vector<Input> inputs(operands.begin(), operands.end());
    return attention_with_dropout({kAttention, inputs, attributes}, *dropout);
  }
  std::array<Tensor, 2> outputs;
  dispatch_on(kAttention, operands, attributes, outputs);
  return std::move(outputs[0]);
}

}  // namespace tendril::detail
