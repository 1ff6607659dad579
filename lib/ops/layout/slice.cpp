// Evenly spaced parts of a tensor: reading them, writing them and cutting a tensor into them.

#include "ops/layout/slice.hpp"

#include <algorithm>

#include "cpu/elementwise/elementwise.hpp"
#include "cpu/layout/copy.hpp"
#include "formulas/all.hpp"
#include "lowering/rules.hpp"
#include "ops/family.hpp"
#include "ops/structural_zeros.hpp"

namespace tendril {
namespace detail {
namespace {

using backend::SliceAttributes;

Tensor slice_view(const Tensor& x, const SliceAttributes& slice) {
  const ArrayHeader& array = array_of(x);
  Shape strides;
  std::int64_t offset = 0;
  for (int axis = 0; axis < array.rank; ++axis) {
    strides.push_back(array.strides()[axis] * slice.steps[axis]);
    offset += array.strides()[axis] * slice.starts[axis];
  }
  return make_view(x, slice.counts, strides, offset);
}

SliceAttributes batched_slice(const Batch& rule) {
  const auto& slice = rule.call().attributes.as<SliceAttributes>();
  return {with_leading(0, slice.starts), with_leading(1, slice.steps),
          with_leading(rule.size(), slice.counts)};
}

constexpr Primitive kSlice{
    .name = "slice",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          outputs[0].shape = call.attributes.as<SliceAttributes>().counts;
          outputs[0].dtype = call[0].dtype();
        },
    .shortcut =
        [](const Call& call) { return slice_view(call[0], call.attributes.as<SliceAttributes>()); },
    .jvp = backend::linear_jvp,
    .vjp =
        [](Backward& rule) {
          Tensor gathered = rule.take_gathered(0);
          const Update update = gathered.defined() ? Update::add : Update::set;
          if (!gathered.defined()) {
            gathered = structural_zeros(rule.input_spec(0));
          }
          const Tensor values = rule.cotangent().astype(gathered.dtype());
          rule.add_cotangent(0, update_slice(update, std::move(gathered), values,
                                             rule.attributes().as<SliceAttributes>()));
        },
    .batch = [](Batch& rule) { rule.set_output(0, slice_of(rule.input(0), batched_slice(rule))); },
    .kind = PrimitiveKind::view,
    .selects = true,
    .sparse =
        [](Sparse& rule) {
          rule.run();
          // A copy, where a view would keep the whole pattern from being updated in place.
          const auto& slice = rule.call().attributes.as<SliceAttributes>();
          rule.mark(slice_of(rule.pattern(0), slice) & true);
        },
    .lower = lowering::lower_slice,
};

template <Update How>
void update_kernel(const Call& call, std::span<Tensor> outputs) {
  const Tensor part = slice_view(outputs[0], call.attributes.as<SliceAttributes>());
  Tensor sums;
  if constexpr (How == Update::add) {
    const Tensor old = slice_view(call[0], call.attributes.as<SliceAttributes>());
    sums = allocate("add_slice", backend::sizes(part), part.dtype());
    cpu::map(formula::kIndex<formula::Add>, view_of(sums),
             std::array{view_of(old), view_of(call[1])});
  }
  if (&array_of(outputs[0]) != &array_of(call[0])) {
    cpu::copy(view_of(outputs[0]), view_of(call[0]));
  }
  cpu::copy(view_of(part), view_of(How == Update::add ? sums : call[1]));
}

template <Update How>
void update_vjp(Backward& rule) {
  const auto& slice = rule.attributes().as<SliceAttributes>();
  Tensor& cotangent = rule.cotangent();
  if (rule.needs(1)) {
    // A copy, where a view would keep the next line from working in place.
    rule.add_cotangent(1, slice_of(cotangent, slice) * 1);
  }
  if (rule.needs(0) && How == Update::set) {
    const Tensor zeros = structural_zeros(rule.input_spec(1));
    cotangent = update_slice(How, std::move(cotangent), zeros, slice);
  }
  rule.add_cotangent(0, std::move(cotangent));
}

template <Update How>
constexpr Primitive kUpdateSlice{
    .name = How == Update::set ? "set_slice" : "add_slice",
    .infer = infer_like_input,
    .kernel = update_kernel<How>,
    .jvp = backend::linear_jvp,
    .vjp = update_vjp<How>,
    .batch =
        [](Batch& rule) {
          const SliceAttributes slice = batched_slice(rule);
          const Tensor values = rule.batched_input(1);
          // As it came, donated or not, so that a loop of updates stays linear.
          rule.set_output(0, rule.batched(0)
                                 ? update_slice(How, rule.call().inputs[0], values, slice)
                                 : update_slice(How, rule.batched_input(0), values, slice));
        },
    .reuse = backend::Reuse::first_input,
    .kind = PrimitiveKind::slice_update,
    .selects = true,
    .sparse = rearranging_sparse,
    .lower =
        [](const lowering::Step& step) {
          lowering::lower_slice_update(step, combining_formula(How));
        },
};

}  // namespace

PrimitiveList slice_primitives() {
  return list_primitives<kSlice, kUpdateSlice<Update::set>, kUpdateSlice<Update::add>>();
}

std::optional<std::size_t> combining_formula(Update update) {
  switch (update) {
    case Update::add:
      return formula::kIndex<formula::Add>;
    case Update::multiply:
      return formula::kIndex<formula::Multiply>;
    case Update::min:
      return formula::kIndex<formula::Minimum>;
    case Update::max:
      return formula::kIndex<formula::Maximum>;
    case Update::set:
      break;
  }
  return std::nullopt;
}

SliceAttributes whole_slice(Sizes shape) {
  return {repeated(shape.size(), 0), repeated(shape.size(), 1), shape};
}

Tensor slice_of(const Tensor& x, const SliceAttributes& slice) {
  const bool whole = same_sizes(slice.counts, backend::sizes(x)) &&
                     std::ranges::all_of(slice.steps, [](std::int64_t step) { return step == 1; });
  return whole ? x : dispatch(kSlice, {x}, slice);
}

Tensor slice_along(const Tensor& x, std::size_t axis, std::int64_t start, std::int64_t count,
                   std::int64_t step) {
  SliceAttributes slice = whole_slice(backend::sizes(x));
  slice.starts[axis] = start;
  slice.steps[axis] = step;
  slice.counts[axis] = count;
  return slice_of(x, slice);
}

Tensor update_slice(Update update, Input x, const Tensor& values, const SliceAttributes& slice) {
  if (update != Update::set && update != Update::add) {
    // A slice repeats no index, so the elementwise op does it.
    const auto combine = update == Update::multiply ? multiply
                         : update == Update::min    ? minimum
                                                    : maximum;
    const Tensor part = combine(slice_of(*x, slice), values);
    return dispatch(kUpdateSlice<Update::set>, {x, part}, slice);
  }
  return dispatch(update == Update::set ? kUpdateSlice<Update::set> : kUpdateSlice<Update::add>,
                  {x, values}, slice);
}

std::vector<Tensor> split_at(const Tensor& x, const Shape& positions, std::int64_t axis) {
  const Sizes shape = checked_sizes("split", x);
  const std::size_t along = checked_axis("split", axis, shape);
  const std::int64_t size = shape[along];
  std::vector<Tensor> parts;
  std::int64_t start = 0;
  for (const std::int64_t position : joined({positions, Sizes(&size, 1)})) {
    const std::int64_t stop =
        std::clamp<std::int64_t>(position < 0 ? position + size : position, 0, size);
    parts.push_back(slice_along(x, along, start, std::max<std::int64_t>(stop - start, 0)));
    start = stop;
  }
  return parts;
}

}  // namespace detail

using namespace detail;

Tensor flip(const Tensor& x, const Axes& axes) {
  const Sizes shape = checked_sizes("flip", x);
  SliceAttributes slice = whole_slice(shape);
  for (const std::int64_t axis : axes_in(checked_axes("flip", axes, shape))) {
    slice.starts[axis] = shape[axis] - 1;
    slice.steps[axis] = -1;
  }
  return slice_of(x, slice);
}

std::vector<Tensor> unstack(const Tensor& x, Integer axis) {
  const Sizes shape = checked_sizes("unstack", x);
  const std::size_t along = checked_axis("unstack", axis, shape);
  std::vector<Tensor> slices;
  slices.reserve(static_cast<std::size_t>(shape[along]));
  for (std::int64_t i = 0; i < shape[along]; ++i) {
    slices.push_back(squeeze(slice_along(x, along, i, 1), along));
  }
  return slices;
}

std::vector<Tensor> split(const Tensor& x, Integer count, Integer axis) {
  const Sizes shape = checked_sizes("split", x);
  const std::size_t along = checked_axis("split", axis, shape);
  if (count <= 0 || shape[along] % count != 0) {
    fail<ShapeError>("split: axis ", along, " of shape ", Shape(shape), " does not divide into ",
                     std::int64_t{count}, " equal parts; give a list of positions instead");
  }
  const std::int64_t size = shape[along] / count;
  std::vector<Tensor> parts;
  parts.reserve(static_cast<std::size_t>(count));
  for (std::int64_t i = 0; i < count; ++i) {
    parts.push_back(slice_along(x, along, i * size, size));
  }
  return parts;
}

std::vector<Tensor> split(const Tensor& x, std::initializer_list<Integer> positions, Integer axis) {
  return split_at(x, positions, axis);
}

}  // namespace tendril
