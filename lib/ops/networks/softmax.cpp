// Softmax and its relatives. Their primitives work along the last axis.

#include "cpu/networks/softmax.hpp"

#include <cmath>

#include <tendril/ops/validation.hpp>

#include "core/gpu.hpp"
#include "core/tracer.hpp"
#include "core/transfer.hpp"
#include "formulas/softmax.hpp"
#include "lowering/rules.hpp"
#include "ops/creation/creation.hpp"
#include "ops/family.hpp"
#include "ops/fused_on_gpu.hpp"
#include "ops/last_axis.hpp"
#include "ops/layout/gather.hpp"
#include "ops/reduction/reduction.hpp"

namespace tendril {
namespace detail {
namespace {

using cpu::SoftmaxOutput;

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

/// Terms that are exactly 1 are counted apart, since they would swallow the others.
Tensor log_of_total(const Tensor& shifted) {
  const Tensor is_one = shifted == 0;
  const Tensor ones = row_sum(is_one.astype(shifted.dtype()));
  return log1p(row_sum(where(is_one, 0, exp(shifted))) + (ones - 1));
}

Tensor plain_log_softmax(const Tensor& shifted, const Tensor& /*shift*/) {
  return shifted - log_of_total(shifted);
}

Tensor plain_logsumexp(const Tensor& shifted, const Tensor& shift) {
  return squeeze(log_of_total(shifted) + shift, -1);
}

// The next four follow Note [The leading class].

Tensor relative_to_leader(const Tensor& d, const Tensor& leads) {
  return d - row_sum(where(leads, d, 0));
}

Tensor softmax_cotangent(const Tensor& d, const Tensor& out) {
  const Tensor relative = relative_to_leader(d, out > formula::kLeadingProbability);
  return out * (relative - row_sum(relative * out));
}

Tensor log_softmax_tangent(const Tensor& d, const Tensor& out) {
  const Tensor relative = relative_to_leader(d, out > formula::kLeadingLogarithm);
  return relative - row_sum(relative * exp(out));
}

Tensor log_softmax_cotangent(const Tensor& d, const Tensor& out) {
  const Tensor leads = out > formula::kLeadingLogarithm;
  const Tensor probabilities = exp(out);
  return where(leads, -d * expm1(out) - probabilities * row_sum(where(leads, 0, d)),
               d - probabilities * row_sum(d));
}

template <void (*Rows)(const cpu::ArrayView&, const cpu::ArrayView&)>
void row_kernel(const Call& call, std::span<Tensor> outputs) {
  Rows(view_of(outputs[0]), view_of(call[0]));
}

/// From (cotangent, output), in float32 or float64, to the cotangent of the input.
template <SoftmaxOutput Output>
constexpr Primitive kBackward{
    .name = Output == SoftmaxOutput::softmax ? "softmax_backward" : "log_softmax_backward",
    .infer = infer_like_input,
    .kernel =
        [](const Call& call, std::span<Tensor> outputs) {
          cpu::softmax_backward(Output, view_of(outputs[0]), view_of(dense_host_array(call[0])),
                                view_of(dense_host_array(call[1])));
        },
    .definition =
        [](const Call& call, std::span<Tensor> outputs) {
          outputs[0] = (Output == SoftmaxOutput::softmax ? softmax_cotangent
                                                         : log_softmax_cotangent)(call[0], call[1]);
        },
    .batch =
        [](Batch& rule) {
          rule.set_output(
              0, dispatch(rule.call().primitive, {rule.batched_input(0), rule.batched_input(1)}));
        },
    .lower = lowering::lower_by_definition,
};

template <SoftmaxOutput Output>
Tensor pull_back(const Tensor& d, const Tensor& out) {
  const DType working = working_dtype(out.dtype());
  return dispatch(kBackward<Output>, {d.astype(working), out.astype(working)}).astype(out.dtype());
}

constexpr Primitive kSoftmax{
    .name = "softmax",
    .infer = infer_like_input,
    .kernel = row_kernel<cpu::softmax>,
    .definition = shifted_definition<plain_softmax>,
    .jvp =
        [](Forward& rule) {
          // The Jacobian is symmetric.
          rule.set_tangent(0, pull_back<SoftmaxOutput::softmax>(rule.tangent(0), rule.output()));
        },
    .vjp =
        [](Backward& rule) {
          rule.add_cotangent(0, pull_back<SoftmaxOutput::softmax>(rule.cotangent(), rule.output()));
        },
    .batch = backend::broadcasting_batch,
    .residuals = always({.outputs = 1}),
    .lower = lowering::lower_by_definition,
};

constexpr Primitive kLogSoftmax{
    .name = "log_softmax",
    .infer = infer_like_input,
    .kernel = row_kernel<cpu::log_softmax>,
    .definition = shifted_definition<plain_log_softmax>,
    .jvp =
        [](Forward& rule) {
          rule.set_tangent(0, log_softmax_tangent(rule.tangent(0), rule.output()));
        },
    .vjp =
        [](Backward& rule) {
          rule.add_cotangent(
              0, pull_back<SoftmaxOutput::log_softmax>(rule.cotangent(), rule.output()));
        },
    .batch = backend::broadcasting_batch,
    .residuals = always({.outputs = 1}),
    .lower = lowering::lower_by_definition,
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
    .lower = lowering::lower_by_definition,
};

/// The kernels widen a half type themselves. But the derivatives are computed from the result, and
/// for them it must not have been rounded.
Tensor apply_to_rows(const Primitive& op, const Tensor& rows) {
  const DType dtype = rows.dtype();
  return dispatch(op, {is_tracer(rows) ? rows.astype(working_dtype(dtype)) : rows}).astype(dtype);
}

/// Labels must not count from the end, as other indices do.
Tensor without_negatives(std::string_view op, const Tensor& labels, std::string_view complaint) {
  const Tensor positions = index_tensor(op, labels);
  return is_unsigned_integer(labels.dtype()) ? positions
                                             : validated(positions, positions < 0, complaint);
}

Tensor plain_crossentropy(const Tensor& logits, const Tensor& labels) {
  constexpr std::string_view kOp = "crossentropy";
  const Tensor positions = without_negatives(kOp, labels, "crossentropy: a label is negative");
  return -reshape(gather_along(kOp, log_softmax(logits), expand_dims(positions, -1), -1),
                  backend::sizes(labels));
}

/// From (cotangent, logits, labels) to the cotangent of the logits.
constexpr Primitive kCrossentropyBackward{
    .name = "crossentropy_backward",
    .infer = [](const Call& call,
                std::span<Spec> outputs) { outputs[0] = backend::spec_of(call[1]); },
    .definition =
        [](const Call& call, std::span<Tensor> outputs) {
          const DType working = working_dtype(call[1].dtype());
          const Tensor y = log_softmax(call[1].astype(working));
          const Tensor is_label =
              expand_dims(call[2], -1) == iota(backend::sizes(y).back(), y.device());
          outputs[0] =
              (expand_dims(call[0].astype(working), -1) * where(is_label, expm1(y), exp(y)))
                  .astype(call[1].dtype());
        },
    .lower =
        [](const lowering::Step& step) {
          lowering::Step of_logits = step;
          of_logits.inputs = step.inputs.subspan(1);
          lowering::lower_by_definition(of_logits);
        },
};

constexpr Primitive kCrossentropy{
    .name = "crossentropy",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          outputs[0].shape = backend::sizes(call[1]);
          outputs[0].dtype = call[0].dtype();
        },
    .definition =
        [](const Call& call, std::span<Tensor> outputs) {
          outputs[0] = plain_crossentropy(call[0], call[1]);
        },
    .vjp =
        [](Backward& rule) {
          rule.add_cotangent(
              0, dispatch(kCrossentropyBackward, {rule.cotangent(), rule.input(0), rule.input(1)}));
        },
    .residuals = always({.inputs = 0b11}),
    .lower = lowering::lower_by_definition,
};

Tensor along_axis(const Primitive& op, const Tensor& x, std::int64_t axis) {
  const std::size_t along = checked_axis(op.name, axis, checked_sizes(op.name, x));
  return as_last_axis(x.astype(floating_dtype(x.dtype())), along,
                      [&op](const Tensor& rows) { return apply_to_rows(op, rows); });
}

}  // namespace

PrimitiveList softmax_primitives() {
  return list_primitives<kSoftmax, kLogSoftmax, kLogSumExp, kBackward<SoftmaxOutput::softmax>,
                         kBackward<SoftmaxOutput::log_softmax>, kCrossentropy,
                         kCrossentropyBackward>();
}

Tensor fused_crossentropy(const Tensor& logits, const Tensor& labels) {
  return dispatch(kCrossentropy, {logits.astype(floating_dtype(logits.dtype())), labels});
}

}  // namespace detail

using namespace detail;

Tensor softmax(const Tensor& x, Integer axis) { return along_axis(kSoftmax, x, axis); }

Tensor log_softmax(const Tensor& x, Integer axis) { return along_axis(kLogSoftmax, x, axis); }

Tensor logsumexp(const Tensor& x, const Axes& axes, KeepDims keep) {
  const auto reduce = reduce_attributes(kLogSumExp.name, x, axes, keep);
  const Tensor rows = merged_at_end(x.astype(floating_dtype(x.dtype())), reduce.axes);
  return reshape(apply_to_rows(kLogSumExp, rows),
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
  return is_gpu(logits.device()) && labels.device() == logits.device()
             ? fused_crossentropy(logits, index_tensor(kOp, labels))
             : plain_crossentropy(logits, labels);
}

Tensor kl_div_with_logits(const Tensor& logits_p, const Tensor& logits_q, Integer axis,
                          KeepDims keep) {
  constexpr std::string_view kOp = "kl_div_with_logits";
  Shape shape = checked_sizes(kOp, logits_p);
  if (!broadcast_with(shape, checked_sizes(kOp, logits_q))) {
    fail<ShapeError>(kOp, ": logits of shapes ", logits_p.shape(), " and ", logits_q.shape(),
                     " do not broadcast; counted from the back, sizes must match or be 1");
  }
  checked_axis(kOp, axis, shape);
  const DType dtype = floating_dtype(tendril::result_type(logits_p.dtype(), logits_q.dtype()));
  const Tensor log_p =
      log_softmax(broadcast_to(logits_p.astype(working_dtype(dtype)), shape), axis);
  const Tensor log_q =
      log_softmax(broadcast_to(logits_q.astype(working_dtype(dtype)), shape), axis);
  // Infinities are kept out of the product, where they would meet a weight of 0 and give NaN.
  const Tensor outside_p = log_p == -INFINITY;
  const Tensor outside_q = log_q == -INFINITY;
  const Tensor terms = exp(log_p) * where(outside_p | outside_q, 0, log_p - log_q);
  return sum(where(outside_q & ~outside_p, INFINITY, terms), axis, keep).astype(dtype);
}

Tensor one_hot(const Tensor& indices, Integer classes, std::optional<DType> dtype) {
  constexpr std::string_view kOp = "one_hot";
  checked_size(kOp, joined({checked_sizes(kOp, indices), Shape{classes}}));
  const Tensor all = iota(classes, indices.device());
  const std::array positions{without_negatives(kOp, indices, "one_hot: an index is negative")};
  const Tensor chosen = gather(all, positions, {0, kOp});
  return in_dtype_or_default(expand_dims(chosen, -1) == all, dtype);
}

}  // namespace tendril
