// Reading and writing a tensor at the positions that other tensors give.

#include "ops/layout/gather.hpp"

#include <algorithm>

#include <absl/container/inlined_vector.h>

#include "core/transfer.hpp"
#include "cpu/layout/copy.hpp"
#include "cpu/layout/gather.hpp"
#include "lowering/rules.hpp"
#include "ops/creation/creation.hpp"
#include "ops/family.hpp"
#include "ops/layout/scatter_derivatives.hpp"
#include "ops/structural_zeros.hpp"

namespace tendril {
namespace detail {
namespace {

using backend::GatherAttributes;
using Indices = absl::InlinedVector<Tensor, 4>;
using Inputs = absl::InlinedVector<Input, 6>;

/// A call's index tensors as the CPU kernels take them.
class HostSelection {
 public:
  HostSelection(const Call& call, std::size_t first_index)
      : where_(call.attributes.as<GatherAttributes>()) {
    const Shape shape = index_shape(where_.op, call.inputs.subspan(first_index));
    const ChainScope untraced(nullptr);
    for (const Input& index : call.inputs.subspan(first_index)) {
      views_.push_back(view_of(broadcast_.emplace_back(broadcast_to(*index, shape))));
    }
  }

  cpu::Selection get() const { return {views_, where_.axis, where_.op}; }

 private:
  const GatherAttributes& where_;
  Indices broadcast_;
  absl::InlinedVector<cpu::ArrayView, 4> views_;
};

template <class Rule>
Indices indices_of(const Rule& rule, std::size_t first, std::size_t end) {
  Indices indices;
  for (std::size_t i = first; i < end; ++i) {
    indices.push_back(rule.input(i));
  }
  return indices;
}

/// The index tensors of a batched call.
struct BatchedIndices {
  BatchedIndices(const Batch& rule, std::size_t first) {
    const std::size_t end = rule.call().inputs.size();
    for (std::size_t i = first; i < end; ++i) {
      rank = std::max(rank, rule.example_sizes(i).size());
      batched = batched || rule.batched(i);
    }
    for (std::size_t i = first; i < end; ++i) {
      tensors.push_back(rule.aligned_input(i, rank));
    }
  }

  /// Makes each example index its own slice of a batch that lies just before the indexed axes.
  void pair_with_batch(const Batch& rule) {
    tensors.insert(tensors.begin(), leading_iota(rule.size(), rank + 1, tensors[0].device()));
  }

  Indices tensors;
  std::size_t rank = 0;
  bool batched = false;
};

void gather_batch(Batch& rule) {
  const auto& where = rule.call().attributes.as<GatherAttributes>();
  BatchedIndices indices(rule, 1);
  Tensor x = rule.input(0);
  if (!indices.batched) {
    rule.set_output(0, gather(x, indices.tensors, {where.axis + 1, where.op}));
    return;
  }
  if (rule.batched(0)) {
    x = moveaxis(x, 0, where.axis);
    indices.pair_with_batch(rule);
  }
  rule.set_output(0, moveaxis(gather(x, indices.tensors, where), where.axis, 0));
}

void gather_vjp(Backward& rule) {
  const Indices indices = indices_of(rule, 1, rule.input_count());
  Tensor gathered = rule.take_gathered(0);
  if (!gathered.defined()) {
    gathered = structural_zeros(rule.input_spec(0));
  }
  const Tensor values = rule.cotangent().astype(gathered.dtype());
  rule.add_cotangent(0, scatter(Update::add, std::move(gathered), values, indices,
                                rule.attributes().as<GatherAttributes>()));
}

constexpr Primitive kGather{
    .name = "gather",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          const auto& where = call.attributes.as<GatherAttributes>();
          const Sizes shape = backend::sizes(call[0]);
          const std::span indices = call.inputs.subspan(1);
          outputs[0].shape = joined({shape.first(where.axis), index_shape(where.op, indices),
                                     shape.subspan(where.axis + indices.size())});
          outputs[0].dtype = call[0].dtype();
        },
    .kernel =
        [](const Call& call, std::span<Tensor> outputs) {
          cpu::gather(view_of(outputs[0]), view_of(call[0]), HostSelection(call, 1).get());
        },
    .jvp = backend::linear_jvp,
    .vjp = gather_vjp,
    .batch = gather_batch,
    .residuals = always({.inputs = kAllValues << 1}),
    .selects = true,
    .sparse = rearranging_sparse,
    .lower = lowering::lower_gather,
};

template <Update How>
void scatter_kernel(const Call& call, std::span<Tensor> outputs) {
  const HostSelection selection(call, 2);
  const Tensor values = dense_host_array(call[1]);
  if (&array_of(outputs[0]) != &array_of(call[0])) {
    cpu::copy(view_of(outputs[0]), view_of(call[0]));
  }
  if (const std::optional<std::size_t> formula = combining_formula(How)) {
    cpu::scatter_combine(*formula, view_of(outputs[0]), view_of(values), selection.get());
  } else {
    cpu::scatter_set(view_of(outputs[0]), view_of(values), selection.get());
  }
}

/// Zeroes the cotangents of the values that a later one with the same index overwrote.
Tensor keep_winners(const Tensor& cotangent, const Spec& whole, const Indices& indices,
                    const GatherAttributes& where) {
  const Shape shape = index_shape(where.op, Inputs(indices.begin(), indices.end()));
  if (product(shape) <= 1) {
    return cotangent;
  }
  const Sizes indexed = Sizes(whole.shape).subspan(where.axis, indices.size());
  const Tensor order = reshape(iota(product(shape), whole.device), shape);
  const Tensor last = scatter(Update::set, backend::zeros({indexed, int64, whole.device}), order,
                              indices, {0, where.op});
  const Shape inner = repeated(whole.shape.size() - where.axis - indices.size(), 1);
  const Tensor wins = gather(last, indices, {0, where.op}) == order;
  return selected(reshape(wins, joined({shape, inner})), cotangent);
}

template <Update How>
void scatter_vjp(Backward& rule) {
  const auto& where = rule.attributes().as<GatherAttributes>();
  const Indices indices = indices_of(rule, 2, rule.input_count());
  Tensor& cotangent = rule.cotangent();
  if (rule.needs(1)) {
    Tensor part = gather(cotangent, indices, where);
    rule.add_cotangent(1, How == Update::set
                              ? keep_winners(part, rule.input_spec(0), indices, where)
                              : std::move(part));
  }
  if (rule.needs(0) && How == Update::set) {
    const Tensor zeros = structural_zeros(rule.input_spec(1));
    cotangent = scatter(How, std::move(cotangent), zeros, indices, where);
  }
  rule.add_cotangent(0, std::move(cotangent));
}

template <Update How>
void scatter_batch(Batch& rule) {
  const auto& where = rule.call().attributes.as<GatherAttributes>();
  BatchedIndices indices(rule, 2);
  const Tensor values = rule.batched_input(1);
  if (rule.batched(0) && (!indices.batched || where.axis == 0)) {
    // As it came, donated or not, so that a loop of updates stays linear.
    const GatherAttributes shifted{indices.batched ? where.axis : where.axis + 1, where.op};
    if (indices.batched) {
      indices.pair_with_batch(rule);
    }
    rule.set_output(0, scatter(How, rule.call().inputs[0], values, indices.tensors, shifted));
    return;
  }
  const Tensor x = rule.batched_input(0);
  if (!indices.batched) {
    rule.set_output(0, scatter(How, x, values, indices.tensors, {where.axis + 1, where.op}));
    return;
  }
  indices.pair_with_batch(rule);
  const Tensor updated = scatter(How, moveaxis(x, 0, where.axis), moveaxis(values, 0, where.axis),
                                 indices.tensors, where);
  rule.set_output(0, moveaxis(updated, where.axis, 0));
}

template <Update How>
constexpr Primitive kScatter{
    .name = How == Update::set ? "scatter_set" : "scatter_add",
    .infer = infer_like_input,
    .kernel = scatter_kernel<How>,
    .jvp = backend::linear_jvp,
    .vjp = scatter_vjp<How>,
    .batch = scatter_batch<How>,
    .residuals = always({.inputs = kAllValues << 2}),
    .reuse = backend::Reuse::first_input,
    .kind = PrimitiveKind::scatter,
    .selects = true,
    .sparse = rearranging_sparse,
    .lower =
        [](const lowering::Step& step) { lowering::lower_scatter(step, combining_formula(How)); },
};

constexpr Primitive kScatterProduct{
    .name = "scatter_multiply",
    .infer = infer_like_input,
    .kernel = scatter_kernel<Update::multiply>,
    .jvp = scatter_product_jvp,
    .vjp = scatter_product_vjp,
    .batch = scatter_batch<Update::multiply>,
    .residuals = {{{.inputs = kAllValues << 1}, {.inputs = kAllValues}, {}}},
    .reuse = backend::Reuse::first_input,
    .selects = true,
    .sparse =
        [](Sparse& rule) {
          const Tensor& pattern = rule.pattern(0);
          rule.run();
          rule.clean_and_mark(pattern);
        },
    .lower =
        [](const lowering::Step& step) {
          lowering::lower_scatter(step, combining_formula(Update::multiply));
        },
};

template <Update How>
constexpr Primitive kScatterExtreme{
    .name = How == Update::min ? "scatter_min" : "scatter_max",
    .infer = infer_like_input,
    .kernel = scatter_kernel<How>,
    .jvp = scatter_extreme_jvp,
    .vjp = scatter_extreme_vjp,
    .batch = scatter_batch<How>,
    .residuals = always({.inputs = kAllValues, .outputs = 1}),
    .reuse = backend::Reuse::first_input,
    .selects = true,
    .lower =
        [](const lowering::Step& step) { lowering::lower_scatter(step, combining_formula(How)); },
};

/// In the order of Update.
constexpr std::array kScatters{&kScatter<Update::set>, &kScatter<Update::add>, &kScatterProduct,
                               &kScatterExtreme<Update::min>, &kScatterExtreme<Update::max>};

/// The row-major positions of the true elements of a bool tensor.
constexpr Primitive kNonzero{
    .name = "nonzero",
    .kernel =
        [](const Call& call, std::span<Tensor> outputs) {
          const Tensor mask = dense_host_array(call[0]);
          const std::span flags(elements_of<const bool>(mask), mask.size());
          outputs[0] = allocate("nonzero", Shape{std::ranges::count(flags, true)}, int64);
          auto* next = elements_of<std::int64_t>(outputs[0]);
          for (std::int64_t i = 0; i < std::ssize(flags); ++i) {
            if (flags[i]) {
              *next++ = i;
            }
          }
        },
    .piecewise_constant = true,
    .data_dependent_shape = true,
};

}  // namespace

PrimitiveList gather_primitives() {
  return list_primitives<kGather, kScatter<Update::set>, kScatter<Update::add>, kScatterProduct,
                         kScatterExtreme<Update::min>, kScatterExtreme<Update::max>, kNonzero>();
}

Tensor index_tensor(std::string_view op, const Tensor& indices) {
  const DType dtype = checked(op, indices).dtype;
  if (!is_integer(dtype)) {
    fail<DTypeError>(op, ": indices must be integers, not ", dtype, "; convert them with astype");
  }
  // The upper half of uint64 is out of range, and must not turn into negative indices.
  return (dtype == uint64 ? minimum(indices, INT64_MAX) : indices).astype(int64);
}

Shape index_shape(std::string_view op, std::span<const Input> indices) {
  Shape shape;
  for (const Input& index : indices) {
    if (const Shape before = shape; !broadcast_with(shape, backend::sizes(*index))) {
      fail<ShapeError>(op, ": indices of shapes ", before, " and ", index->shape(),
                       " do not broadcast together");
    }
  }
  return shape;
}

Tensor gather(const Tensor& x, std::span<const Tensor> indices, const GatherAttributes& where) {
  Inputs inputs{x};
  inputs.insert(inputs.end(), indices.begin(), indices.end());
  return dispatch({kGather, inputs, where});
}

Tensor scatter(Update update, Input x, const Tensor& values, std::span<const Tensor> indices,
               const GatherAttributes& where) {
  const DType dtype = x->dtype();
  const bool rounds = update == Update::add || update == Update::multiply;
  if (rounds && working_dtype(dtype) != dtype && values.size() > 1) {
    return scatter(update, x->astype(float32), values.astype(float32), indices, where)
        .astype(dtype);
  }
  Inputs inputs{x, values};
  inputs.insert(inputs.end(), indices.begin(), indices.end());
  return dispatch({*kScatters[static_cast<std::size_t>(update)], inputs, where});
}

}  // namespace detail

using namespace detail;

Tensor take(const Tensor& x, const Tensor& indices, OptionalInteger axis) {
  const Sizes shape = checked_sizes("take", x);
  const std::optional<std::int64_t> given = axis.get();
  const GatherAttributes where{given ? static_cast<int>(checked_axis("take", *given, shape)) : 0,
                               "take"};
  const std::array positions{index_tensor("take", indices)};
  return naming_shape(shape,
                      [&] { return gather(given ? x : reshape(x, {x.size()}), positions, where); });
}

Tensor detail::gather_along(std::string_view op, const Tensor& x, const Tensor& indices,
                            std::int64_t axis) {
  const Sizes shape = checked_sizes(op, x);
  const Sizes index_sizes = checked_sizes(op, indices);
  const std::size_t along = checked_axis(op, axis, shape);
  Shape result = shape;
  result[along] = 1;
  if (index_sizes.size() != shape.size() || !broadcast_with(result, index_sizes)) {
    fail<ShapeError>(op, ": indices of shape ", Shape(index_sizes), " do not fit shape ",
                     Shape(shape), "; they need its rank, and must broadcast with it outside axis ",
                     along);
  }
  // The other axes of an empty result may be too long to count along.
  const bool empty = checked_size(op, result) == 0;
  Indices all;
  for (std::size_t other = 0; other < shape.size(); ++other) {
    if (other == along) {
      all.push_back(index_tensor(op, indices));
    } else {
      all.push_back(empty ? backend::zeros({result, int64, x.device()})
                          : leading_iota(shape[other], shape.size() - other, x.device()));
    }
  }
  return naming_shape(shape, [&] { return gather(x, all, {0, op}); });
}

Tensor take_along_axis(const Tensor& x, const Tensor& indices, Integer axis) {
  return gather_along("take_along_axis", x, indices, axis);
}

std::vector<Tensor> nonzero(const Tensor& x) {
  const Sizes shape = checked_sizes("nonzero", x);
  if (shape.empty()) {
    fail<ShapeError>("nonzero: a 0-d tensor has no coordinates; reshape it to [1]");
  }
  std::vector<Tensor> coordinates(shape.size());
  coordinates[0] = dispatch(kNonzero, {x.astype(bool_)});
  for (std::size_t axis = shape.size() - 1; axis > 0; --axis) {
    coordinates[axis] = coordinates[0] % shape[axis];
    coordinates[0] = floor_divide(coordinates[0], shape[axis]);
  }
  return coordinates;
}

}  // namespace tendril
