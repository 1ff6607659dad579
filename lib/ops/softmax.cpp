// Softmax and its relatives. Their primitives work along the last axis.

#include "cpu/softmax.hpp"

#include <cmath>

#include "ops/family.hpp"
#include "ops/gather.hpp"
#include "ops/reduction.hpp"

namespace tendril {
namespace detail {
namespace {

Tensor row_sum(const Tensor& x) { return sum(x, -1, keepdims); }

/// Each row's largest element where that is finite, or else 0.
Tensor row_shift(const Tensor& x) {
  if (x.size() == 0) {
    return row_sum(x);
  }
  const Tensor largest = max(x, -1, keepdims);
  return where(isfinite(largest), largest, 0);
}

/// Wraps a formula on the rows, shifted so that `exp` cannot overflow, as a definition.
template <Tensor (*Formula)(const Tensor& shifted, const Tensor& shift)>
void shifted_definition(const Call& call, std::span<Tensor> outputs) {
  const Tensor x = call[0].astype(working_dtype(call[0].dtype()));
  const Tensor shift = row_shift(x);
  outputs[0] = Formula(x - shift, shift).astype(call[0].dtype());
}

Tensor plain_softmax(const Tensor& shifted, const Tensor& /*shift*/) {
  const Tensor weights = exp(shifted);
  return weights / row_sum(weights);
}

Tensor plain_log_softmax(const Tensor& shifted, const Tensor& /*shift*/) {
  return shifted - log(row_sum(exp(shifted)));
}

Tensor plain_logsumexp(const Tensor& shifted, const Tensor& shift) {
  return squeeze(log(row_sum(exp(shifted))) + shift, -1);
}

template <void (*Rows)(const cpu::ArrayView&, const cpu::ArrayView&)>
void row_kernel(const Call& call, std::span<Tensor> outputs) {
  Rows(view_of(outputs[0]), view_of(call[0]));
}

/// The Jacobian is symmetric, so this serves both modes.
Tensor softmax_derivative(const Tensor& d, const Tensor& out) {
  return out * (d - row_sum(d * out));
}

constexpr Primitive kSoftmax{
    .name = "softmax",
    .infer = infer_like_input,
    .kernel = row_kernel<cpu::softmax>,
    .definition = shifted_definition<plain_softmax>,
    .jvp =
        [](Forward& rule) {
          rule.set_tangent(0, softmax_derivative(rule.tangent(0), rule.output()));
        },
    .vjp =
        [](Backward& rule) {
          rule.add_cotangent(0, softmax_derivative(rule.cotangent(), rule.output()));
        },
    .batch = backend::broadcasting_batch,
    .residuals = always({.outputs = 1}),
};

constexpr Primitive kLogSoftmax{
    .name = "log_softmax",
    .infer = infer_like_input,
    .kernel = row_kernel<cpu::log_softmax>,
    .definition = shifted_definition<plain_log_softmax>,
    .jvp =
        [](Forward& rule) {
          const Tensor& d = rule.tangent(0);
          rule.set_tangent(0, d - row_sum(d * exp(rule.output())));
        },
    .vjp =
        [](Backward& rule) {
          const Tensor& d = rule.cotangent();
          rule.add_cotangent(0, d - exp(rule.output()) * row_sum(d));
        },
    .batch = backend::broadcasting_batch,
    .residuals = always({.outputs = 1}),
};

/// The softmax, but 0 in a row that is all -inf.
Tensor logsumexp_weights(const Tensor& x, const Tensor& out) {
  const Tensor dead = expand_dims(out == -INFINITY, -1);
  return where(dead, 0, softmax(where(dead, 0, x)));
}

constexpr Primitive kLogSumExp{
    .name = "logsumexp",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          const Sizes shape = backend::sizes(call[0]);
          outputs[0].shape = shape.first(shape.size() - 1);
          outputs[0].dtype = call[0].dtype();
        },
    .kernel = row_kernel<cpu::logsumexp>,
    .definition = shifted_definition<plain_logsumexp>,
    .jvp =
        [](Forward& rule) {
          rule.set_tangent(
              0, sum(rule.tangent(0) * logsumexp_weights(rule.input(0), rule.output()), -1));
        },
    .vjp =
        [](Backward& rule) {
          rule.add_cotangent(0, expand_dims(rule.cotangent(), -1) *
                                    logsumexp_weights(rule.input(0), rule.output()));
        },
    .batch = backend::broadcasting_batch,
    .residuals = always({.inputs = 1, .outputs = 1}),
};

Tensor along_axis(const Primitive& op, const Tensor& x, std::int64_t axis) {
  const std::size_t along = checked_axis(op.name, axis, checked_sizes(op.name, x));
  const Tensor rows = swapaxes(x.astype(floating_dtype(x.dtype())), along, -1);
  return swapaxes(dispatch(op, {rows}), along, -1);
}

}  // namespace

PrimitiveList softmax_primitives() { return list_primitives<kSoftmax, kLogSoftmax, kLogSumExp>(); }

}  // namespace detail

using namespace detail;

Tensor softmax(const Tensor& x, Integer axis) { return along_axis(kSoftmax, x, axis); }

Tensor log_softmax(const Tensor& x, Integer axis) { return along_axis(kLogSoftmax, x, axis); }

Tensor logsumexp(const Tensor& x, const Axes& axes, KeepDims keep) {
  const auto reduce = reduce_attributes(kLogSumExp.name, x, axes, keep);
  const Tensor rows = merged_at_end(x.astype(floating_dtype(x.dtype())), reduce.axes);
  return reshape(dispatch(kLogSumExp, {rows}),
                 reduced_shape(backend::sizes(x), reduce.axes, reduce.keepdims));
}

Tensor crossentropy(const Tensor& logits, const Tensor& labels) {
  constexpr std::string_view kOp = "crossentropy";
  const Sizes shape = checked_sizes(kOp, logits);
  const Sizes examples = checked_sizes(kOp, labels);
  if (shape.empty() || !same_sizes(shape.first(shape.size() - 1), examples)) {
    fail<ShapeError>(
        kOp, ": logits of shape ", Shape(shape), " and labels of shape ", Shape(examples),
        " do not fit; logits are [..., classes], and labels [...] with one class each");
  }
  return -reshape(gather_along(kOp, log_softmax(logits), expand_dims(labels, -1), -1), examples);
}

}  // namespace tendril
