#include "ops/reduction/reduction.hpp"

#include "cpu/reduction/reduce.hpp"
#include "formulas/all.hpp"
#include "lowering/rules.hpp"
#include "ops/family.hpp"
#include "ops/layout/slice.hpp"
#include "ops/reduction/moments.hpp"
#include "ops/structural_zeros.hpp"

namespace tendril {
namespace detail {
namespace {

using backend::ReduceAttributes;
using cpu::Extreme;
using cpu::Reduction;

void infer_reduction(const Call& call, std::span<Spec> outputs) {
  const auto& reduce = call.attributes.as<ReduceAttributes>();
  outputs[0].shape = reduced_shape(backend::sizes(call[0]), reduce.axes, reduce.keepdims);
  outputs[0].dtype = call[0].dtype();
}

template <Reduction Kind>
void reduction_kernel(const Call& call, std::span<Tensor> outputs) {
  cpu::reduce(Kind, view_of(outputs[0]), view_of(call[0]),
              call.attributes.as<ReduceAttributes>().axes.bits);
}

void reduction_batch(Batch& rule) {
  ReduceAttributes reduce = rule.call().attributes.as<ReduceAttributes>();
  reduce.axes.bits <<= 1;
  rule.set_output(0, dispatch(rule.call().primitive, {rule.input(0)}, reduce));
}

/// A reduction's result, shaped to broadcast against its input.
Tensor with_kept_axes(const Tensor& reduced, Sizes input, AxisSet axes) {
  return reshape(reduced, reduced_shape(input, axes, true));
}

constexpr Primitive kSum{
    .name = "sum",
    .infer = infer_reduction,
    .kernel = reduction_kernel<Reduction::sum>,
    .jvp = backend::linear_jvp,
    .vjp =
        [](Backward& rule) {
          const Sizes shape = rule.input_sizes(0);
          const AxisSet axes = rule.attributes().as<ReduceAttributes>().axes;
          const bool leading = (axes.bits & (axes.bits + 1)) == 0;
          const Tensor& cotangent = rule.cotangent();
          rule.add_cotangent(
              0, broadcast_to(leading ? cotangent : with_kept_axes(cotangent, shape, axes), shape));
        },
    .batch = reduction_batch,
    .lower =
        [](const lowering::Step& step) {
          lowering::lower_reduction(step, formula::kIndex<formula::Add>);
        },
};

/// Multiplies halves until one is left. Its derivatives of every order are right at zeros, where
/// dividing the product by an element is not.
void product_by_halves(const Call& call, std::span<Tensor> outputs) {
  const auto& reduce = call.attributes.as<ReduceAttributes>();
  const Shape shape = reduced_shape(backend::sizes(call[0]), reduce.axes, reduce.keepdims);
  const DType dtype = call[0].dtype();
  Tensor factors = merged_at_end(call[0], reduce.axes).astype(working_dtype(dtype));
  const std::size_t last = backend::sizes(factors).size() - 1;
  if (backend::sizes(factors)[last] == 0) {
    factors = sum(factors, last, keepdims) + 1;
  }
  for (std::int64_t count = backend::sizes(factors)[last]; count > 1; count -= count / 2) {
    const std::int64_t half = count / 2;
    Tensor pairs = slice_along(factors, last, 0, half) * slice_along(factors, last, half, half);
    factors = count % 2 == 0 ? std::move(pairs)
                             : concat({pairs, slice_along(factors, last, count - 1, 1)}, last);
  }
  outputs[0] = reshape(factors, shape).astype(dtype);
}

constexpr Primitive kProd{
    .name = "prod",
    .infer = infer_reduction,
    .kernel = reduction_kernel<Reduction::prod>,
    .definition = product_by_halves,
    .batch = reduction_batch,
    .lower =
        [](const lowering::Step& step) {
          lowering::lower_reduction(step, formula::kIndex<formula::Multiply>);
        },
};

/// The derivative of an extreme by each element: the elements that tie for it share 1.
Tensor extreme_weights(const Tensor& x, const Tensor& extreme, AxisSet axes) {
  const Tensor hits =
      (x == with_kept_axes(extreme, backend::sizes(x), axes)).astype(working_dtype(x.dtype()));
  return with_structural_zeros((hits / sum(hits, axes_in(axes), keepdims)).astype(x.dtype()));
}

template <Reduction Kind>
constexpr Primitive kExtreme{
    .name = Kind == Reduction::max ? "max" : "min",
    .infer = infer_reduction,
    .kernel = reduction_kernel<Kind>,
    .jvp =
        [](Forward& rule) {
          const auto& reduce = rule.call().attributes.as<ReduceAttributes>();
          const Tensor weights = extreme_weights(rule.input(0), rule.output(), reduce.axes);
          rule.set_tangent(0, dispatch(kSum, {rule.tangent(0) * weights}, reduce));
        },
    .vjp =
        [](Backward& rule) {
          const AxisSet axes = rule.attributes().as<ReduceAttributes>().axes;
          rule.add_cotangent(0, with_kept_axes(rule.cotangent(), rule.input_sizes(0), axes) *
                                    extreme_weights(rule.input(0), rule.output(), axes));
        },
    .batch = reduction_batch,
    .residuals = always({.inputs = 1, .outputs = 1}),
    .selects = true,
    .lower =
        [](const lowering::Step& step) {
          lowering::lower_reduction(step, Kind == Reduction::max
                                              ? formula::kIndex<formula::Maximum>
                                              : formula::kIndex<formula::Minimum>);
        },
};

template <Extreme Kind>
constexpr Primitive kLocate{
    .name = Kind == Extreme::max ? "argmax" : "argmin",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          infer_reduction(call, outputs);
          outputs[0].dtype = int64;
        },
    .kernel =
        [](const Call& call, std::span<Tensor> outputs) {
          cpu::locate(Kind, view_of(outputs[0]), view_of(call[0]),
                      std::countr_zero(call.attributes.as<ReduceAttributes>().axes.bits));
        },
    .batch = reduction_batch,
    .piecewise_constant = true,
    .lower =
        [](const lowering::Step& step) { lowering::lower_arg_extreme(step, Kind == Extreme::max); },
};

Tensor reduce(const Primitive& op, const Tensor& x, const ReduceAttributes& attributes) {
  return attributes.axes.bits == 0 ? x : dispatch(op, {x}, attributes);
}

Tensor accumulate(const Primitive& op, const Tensor& x, const Axes& axes, KeepDims keep) {
  const ReduceAttributes attributes = reduce_attributes(op.name, x, axes, keep);
  if (has_derivative(x.dtype())) {
    return reduce(op, x, attributes);
  }
  return reduce(op, x.astype(is_unsigned_integer(x.dtype()) ? uint64 : int64), attributes);
}

ReduceAttributes extreme_attributes(const Primitive& op, const Tensor& x, const Axes& axes,
                                    KeepDims keep) {
  const ReduceAttributes attributes = reduce_attributes(op.name, x, axes, keep);
  if (reduced_count(backend::sizes(x), attributes.axes) == 0) {
    fail<ShapeError>(op.name, ": the axes ", attributes.axes, " of shape ", x.shape(),
                     " are empty, so there is no extreme");
  }
  return attributes;
}

Tensor find_extreme(const Primitive& op, const Tensor& x, const Axes& axes, KeepDims keep) {
  return reduce(op, x, extreme_attributes(op, x, axes, keep));
}

Tensor locate(const Primitive& op, const Tensor& x, std::optional<std::int64_t> axis,
              KeepDims keep) {
  if (axis) {
    return find_extreme(op, x, *axis, keep);
  }
  const AxisSet all = extreme_attributes(op, x, none, keep).axes;
  return reshape(find_extreme(op, reshape(x, {x.size()}), 0, {}),
                 reduced_shape(backend::sizes(x), all, keep.value));
}

Tensor reduce_truth(std::string_view name, const Primitive& op, bool if_empty, const Tensor& x,
                    const Axes& axes, KeepDims keep) {
  const ReduceAttributes attributes = reduce_attributes(name, x, axes, keep);
  if (x.size() == 0) {
    return full_like(reduce(kSum, x.astype(int64), attributes), if_empty, bool_);
  }
  return reduce(op, x.astype(bool_), attributes);
}

/// It works in a dtype where large integers keep the digits in which they differ.
Tensor statistic(std::string_view op, Moment kind, const Tensor& x, const Axes& axes,
                 const VarianceOptions& options) {
  const ReduceAttributes reduce = reduce_attributes(op, x, axes, {options.keepdims});
  if (is_complex(x.dtype())) {
    const auto combine = kind == Moment::mean ? complex : kind == Moment::var ? add : hypot;
    return combine(statistic(op, kind, real(x), axes, options),
                   statistic(op, kind, imag(x), axes, options));
  }
  const auto count = static_cast<double>(reduced_count(backend::sizes(x), reduce.axes));
  const double divisor = std::max(count - options.correction, 0.0);
  const DType dtype = floating_dtype(x.dtype());
  const bool large_integers = is_integer(x.dtype()) && itemsize(x.dtype()) >= 4;
  const Tensor wide = x.astype(large_integers ? float64 : working_dtype(dtype));
  return moment(kind, wide, {reduce.axes, reduce.keepdims, divisor}).astype(dtype);
}

}  // namespace

PrimitiveList reduction_primitives() {
  return list_primitives<kSum, kProd, kExtreme<Reduction::max>, kExtreme<Reduction::min>,
                         kLocate<Extreme::max>, kLocate<Extreme::min>>();
}

ReduceAttributes reduce_attributes(std::string_view op, const Tensor& x, const Axes& axes,
                                   KeepDims keep) {
  return {checked_axes(op, axes, checked_sizes(op, x)), keep.value || axes.keeps_dims()};
}

Tensor merged_at_end(const Tensor& x, AxisSet axes) {
  const Sizes shape = backend::sizes(x);
  Shape merged = reduced_shape(shape, axes, false);
  merged.push_back(reduced_count(shape, axes));
  return reshape(transpose(x, joined({axes_outside(axes, shape.size()), axes_in(axes)})), merged);
}

}  // namespace detail

using namespace detail;

Tensor sum(const Tensor& x, const Axes& axes, KeepDims keep) {
  return accumulate(kSum, x, axes, keep);
}

Tensor prod(const Tensor& x, const Axes& axes, KeepDims keep) {
  if (is_complex(checked("prod", x).dtype)) {
    Tensor found;
    const Input input(x);
    product_by_halves({kProd, {&input, 1}, reduce_attributes("prod", x, axes, keep)}, {&found, 1});
    return found;
  }
  return accumulate(kProd, x, axes, keep);
}

Tensor mean(const Tensor& x, const Axes& axes, KeepDims keep) {
  return statistic("mean", Moment::mean, x, axes, {.keepdims = keep.value});
}

Tensor max(const Tensor& x, const Axes& axes, KeepDims keep) {
  return find_extreme(kExtreme<Reduction::max>, x, axes, keep);
}

Tensor min(const Tensor& x, const Axes& axes, KeepDims keep) {
  return find_extreme(kExtreme<Reduction::min>, x, axes, keep);
}

Tensor argmax(const Tensor& x, OptionalInteger axis, KeepDims keep) {
  return locate(kLocate<Extreme::max>, x, axis.get(), keep);
}

Tensor argmin(const Tensor& x, OptionalInteger axis, KeepDims keep) {
  return locate(kLocate<Extreme::min>, x, axis.get(), keep);
}

Tensor all(const Tensor& x, const Axes& axes, KeepDims keep) {
  return reduce_truth("all", kExtreme<Reduction::min>, true, x, axes, keep);
}

Tensor any(const Tensor& x, const Axes& axes, KeepDims keep) {
  return reduce_truth("any", kExtreme<Reduction::max>, false, x, axes, keep);
}

Tensor var(const Tensor& x, const Axes& axes, const VarianceOptions& options) {
  return statistic("var", Moment::var, x, axes, options);
}

Tensor std(const Tensor& x, const Axes& axes, const VarianceOptions& options) {
  return statistic("std", Moment::std, x, axes, options);
}

}  // namespace tendril
