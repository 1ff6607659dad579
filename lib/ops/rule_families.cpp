#include <absl/container/inlined_vector.h>

#include <tendril/backend/rules.hpp>
#include <tendril/ops/elementwise.hpp>
#include <tendril/ops/manipulation.hpp>
#include <tendril/ops/reduction.hpp>

#include "base/fail.hpp"
#include "core/array.hpp"
#include "core/axes.hpp"
#include "ops/creation/creation.hpp"
#include "ops/structural_zeros.hpp"

namespace tendril::backend {

void Backward::add_cotangent(std::size_t input, Tensor cotangent) const {
  if (!needs(input) || !cotangent.defined()) {
    return;
  }
  const detail::Header& header = detail::header_of(cotangent);
  const DType dtype = inputs_[input].dtype;
  if ((header.dtype != dtype && header.dtype != detail::working_dtype(dtype)) ||
      !detail::same_sizes(detail::sizes_of(header), input_sizes(input))) {
    detail::fail<TransformError>(primitive_.name, ": the reverse rule gave ", header.dtype, " ",
                                 cotangent.shape(), " for input ", input, ", which is ",
                                 inputs_[input].dtype, " ", Shape(input_sizes(input)));
  }
  Tensor& gathered = cotangents_[inputs_[input].source];
  if (inputs_[input].uses == detail::TapeSlot::kManyUses) [[unlikely]] {
    cotangent = cotangent.astype(float32);
  }
  gathered = gathered.defined() ? std::move(gathered) + std::move(cotangent) : std::move(cotangent);
}

Tensor Batch::batched_input(std::size_t i) const {
  return batched_[i] ? input(i)
                     : broadcast_to(input(i), detail::with_leading(size_, sizes(input(i))));
}

Tensor Batch::aligned_input(std::size_t i, std::size_t rank) const {
  const Sizes example = example_sizes(i);
  if (!batched_[i] || example.size() >= rank) {
    return input(i);
  }
  const Shape ones = detail::repeated(rank - example.size(), 1);
  return reshape(input(i), detail::joined({Sizes(&size_, 1), ones, example}));
}

void linear_jvp(Forward& rule) {
  const Call& call = rule.call();
  absl::InlinedVector<Tensor, 4> operands;
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    if (rule.tangent(i).defined()) {
      operands.push_back(rule.tangent(i));
    } else {
      operands.push_back(
          has_derivative(call[i].dtype()) ? detail::structural_zeros(spec_of(call[i])) : call[i]);
    }
  }
  const absl::InlinedVector<Input, 4> inputs(operands.begin(), operands.end());
  absl::InlinedVector<Tensor, 1> tangents(rule.output_count());
  dispatch({call.primitive, inputs, call.attributes}, tangents);
  for (std::size_t i = 0; i < tangents.size(); ++i) {
    rule.set_tangent(i, std::move(tangents[i]));
  }
}

void broadcasting_batch(Batch& rule) {
  const Call& call = rule.call();
  std::size_t rank = 0;
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    rank = std::max(rank, rule.example_sizes(i).size());
  }
  absl::InlinedVector<Tensor, 3> aligned(call.inputs.size());
  absl::InlinedVector<Input, 3> inputs(call.inputs.begin(), call.inputs.end());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (rule.batched(i) && rule.example_sizes(i).size() < rank) {
      inputs[i] = aligned[i] = rule.aligned_input(i, rank);
    }
  }
  dispatch({call.primitive, inputs, call.attributes}, rule.outputs());
}

Shape broadcast_shape(const Call& call) {
  Shape shape;
  for (const Input& input : call.inputs) {
    const Shape so_far = shape;
    if (!detail::broadcast_with(shape, sizes(*input))) {
      detail::fail<ShapeError>(call.primitive.name, ": shapes ", so_far, " and ", input->shape(),
                               " do not broadcast; from the last axis, sizes must be equal or 1");
    }
  }
  return shape;
}

// A rule that sets no outputs leaves the step to the definition.
void lower_by_definition(const detail::lowering::Step& /*step*/) {}

Tensor sum_to_shape(Tensor cotangent, Sizes shape) {
  const Sizes from = sizes(cotangent);
  if (detail::same_sizes(from, shape)) {
    return cotangent;
  }
  if (!detail::broadcasts_to(shape, from)) {
    detail::fail<ShapeError>("sum_to_shape: ", Shape(shape), " does not broadcast to ",
                             Shape(from));
  }
  const std::size_t leading = from.size() - shape.size();
  Shape axes;
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] != 1 && (axis < leading || shape[axis - leading] == 1)) {
      axes.push_back(axis);
    }
  }
  return reshape(sum(cotangent, axes, KeepDims{leading == 0}), shape);
}

Tensor zeros(const Spec& spec) { return detail::filled({spec.shape, 0, spec.dtype, spec.device}); }

}  // namespace tendril::backend

void tendril::detail::batch_alike(Batch& rule) {
  std::vector<Tensor> batched(rule.call().inputs.size());
  for (std::size_t i = 0; i < batched.size(); ++i) {
    batched[i] = rule.batched_input(i);
  }
  dispatch({rule.call().primitive, std::vector<Input>(batched.begin(), batched.end()),
            rule.call().attributes},
           rule.outputs());
}
