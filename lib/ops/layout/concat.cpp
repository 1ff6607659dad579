#include "cpu/layout/copy.hpp"
#include "lowering/rules.hpp"
#include "ops/family.hpp"
#include "ops/layout/slice.hpp"
#include "ops/structural_zeros.hpp"

namespace tendril {
namespace detail {
namespace {

using backend::ConcatAttributes;

void infer_concat(const Call& call, std::span<Spec> outputs) {
  const int axis = call.attributes.as<ConcatAttributes>().axis;
  infer_like_input(call, outputs);
  std::int64_t& total = outputs[0].shape[axis];
  for (const Input& input : call.inputs.subspan(1)) {
    if (__builtin_add_overflow(total, backend::sizes(*input)[axis], &total)) {
      fail<ShapeError>("concat: the result is too large: its size overflows");
    }
  }
}

void concat_kernel(const Call& call, std::span<Tensor> outputs) {
  const int axis = call.attributes.as<ConcatAttributes>().axis;
  cpu::ArrayView part = view_of(outputs[0]);
  if (part.size == 0) {
    return;
  }
  part.dense = axis == 0;
  for (const Input& input : call.inputs) {
    const cpu::ArrayView from = view_of(*input);
    part.shape = from.shape;
    part.size = from.size;
    cpu::copy(part, from);
    part.data += from.shape[axis] * part.strides[axis] * itemsize(part.dtype);
  }
}

constexpr Primitive kConcat{
    .name = "concat",
    .infer = infer_concat,
    .kernel = concat_kernel,
    .jvp = backend::linear_jvp,
    .vjp =
        [](Backward& rule) {
          const int axis = rule.attributes().as<ConcatAttributes>().axis;
          std::int64_t start = 0;
          for (std::size_t i = 0; i < rule.input_count(); ++i) {
            const std::int64_t count = rule.input_sizes(i)[axis];
            if (rule.needs(i)) {
              rule.add_cotangent(i, slice_along(rule.cotangent(), axis, start, count));
            }
            start += count;
          }
        },
    .batch =
        [](Batch& rule) {
          std::vector<Tensor> parts(rule.call().inputs.size());
          for (std::size_t i = 0; i < parts.size(); ++i) {
            parts[i] = rule.batched_input(i);
          }
          rule.set_output(0, concat(parts, rule.call().attributes.as<ConcatAttributes>().axis + 1));
        },
    .selects = true,
    .sparse = rearranging_sparse,
    .lower = lowering::lower_concat,
};

Sizes first_sizes(std::string_view op, const std::vector<Tensor>& tensors) {
  if (tensors.empty()) {
    fail<ValueError>(op, ": the list is empty; give at least one tensor");
  }
  return checked_sizes(op, tensors[0]);
}

Tensor join(std::string_view op, std::vector<Tensor> parts, std::size_t axis) {
  DType dtype = parts[0].dtype();
  for (const Tensor& part : parts) {
    dtype = tendril::result_type(dtype, part.dtype());
  }
  for (Tensor& part : parts) {
    part = promoted(op, part, dtype);
  }
  // Generated code takes no empty tensors.
  const auto has_elements = [](const Tensor& part) { return part.size() > 0; };
  if (const auto full = std::ranges::find_if(parts, has_elements); full != parts.end()) {
    std::erase_if(parts, [&, device = full->device()](const Tensor& part) {
      return !has_elements(part) && part.device() == device;
    });
  }
  if (parts.size() == 1) {
    return parts[0];
  }
  const std::vector<Input> inputs(parts.begin(), parts.end());
  return dispatch({kConcat, inputs, ConcatAttributes{static_cast<int>(axis)}});
}

}  // namespace

PrimitiveList concat_primitives() { return list_primitives<kConcat>(); }

}  // namespace detail

using namespace detail;

Tensor concat(const std::vector<Tensor>& tensors, OptionalInteger axis) {
  const Sizes first = first_sizes("concat", tensors);
  const std::optional<std::int64_t> given = axis.get();
  if (!given) {
    std::vector<Tensor> flat = tensors;
    for (Tensor& part : flat) {
      part = reshape(part, {checked("concat", part).size});
    }
    return join("concat", std::move(flat), 0);
  }
  const std::size_t along = checked_axis("concat", *given, first);
  for (std::size_t i = 1; i < tensors.size(); ++i) {
    const Sizes other = checked_sizes("concat", tensors[i]);
    if (other.size() != first.size() || !same_sizes(other.first(along), first.first(along)) ||
        !same_sizes(other.subspan(along + 1), first.subspan(along + 1))) {
      fail<ShapeError>("concat: tensor 0 has shape ", Shape(first), " and tensor ", i, " has ",
                       Shape(other), "; they may differ only along axis ", along);
    }
  }
  return join("concat", tensors, along);
}

Tensor stack(const std::vector<Tensor>& tensors, Integer axis) {
  const Sizes first = first_sizes("stack", tensors);
  const std::size_t along = checked_axis("stack", axis, first, 1);
  std::vector<Tensor> parts(tensors.size());
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (!same_sizes(checked_sizes("stack", tensors[i]), first)) {
      fail<ShapeError>("stack: tensor 0 has shape ", Shape(first), " and tensor ", i, " has ",
                       tensors[i].shape(), "; all must have one shape");
    }
    parts[i] = expand_dims(tensors[i], along);
  }
  return join("stack", std::move(parts), along);
}

Tensor stack(std::initializer_list<Operand> parts, Integer axis) {
  const auto* const like = std::ranges::find_if(parts, &Operand::is_tensor);
  const bool has_tensor = like != parts.end();
  const DType dtype = common_dtype("stack", parts);
  std::vector<Tensor> tensors;
  tensors.reserve(parts.size());
  for (const Operand part : parts) {
    if (part.is_tensor()) {
      tensors.push_back(part.tensor());
    } else if (has_tensor) {
      const Tensor& first = like->tensor();
      tensors.push_back(
          broadcast_to(as_tensor("stack", part, dtype, first.device()), backend::sizes(first)));
    } else {
      tensors.push_back(as_tensor("stack", part, dtype, default_device()));
    }
  }
  return stack(tensors, axis);
}

}  // namespace tendril
