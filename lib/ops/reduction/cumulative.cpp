// Running sums and products, and differences.
//
// The derivative of a running product is a linear recurrence, and so is the derivative of a linear
// recurrence. That gives every order in linear time, with no division to go wrong at a zero.

#include "ops/reduction/cumulative.hpp"

#include <tendril/ops/cumulative.hpp>

#include "core/transfer.hpp"
#include "cpu/reduction/cumulative.hpp"
#include "formulas/all.hpp"
#include "lowering/rules.hpp"
#include "ops/creation/creation.hpp"
#include "ops/family.hpp"
#include "ops/layout/slice.hpp"
#include "ops/structural_zeros.hpp"

namespace tendril {
namespace detail {
namespace {

using backend::CumulativeAttributes;

int axis_of(backend::Attributes attributes) { return attributes.as<CumulativeAttributes>().axis; }

/// The shape of `x` with size 1 along `axis`.
Shape one_slice(const Tensor& x, std::size_t axis) {
  Shape shape = x.shape();
  shape[axis] = 1;
  return shape;
}

Tensor preceded_by(Scalar first, const Tensor& x, int axis) {
  return concat({filled_like(x, one_slice(x, axis), first), x}, axis);
}

/// The transpose of `recurrence` in its terms.
Tensor reverse_recurrence(const Tensor& factors, const Tensor& terms, int axis) {
  return flip(recurrence(delayed(flip(factors, axis), axis, 0), flip(terms, axis), axis), axis);
}

template <void (*Scan)(const cpu::ArrayView&, const cpu::ArrayView&, int)>
void cumulative_kernel(const Call& call, std::span<Tensor> outputs) {
  Scan(view_of(outputs[0]), view_of(dense_host_array(call[0])), axis_of(call.attributes));
}

void cumulative_batch(Batch& rule) {
  const CumulativeAttributes batched{axis_of(rule.call().attributes) + 1};
  rule.set_output(0, dispatch(rule.call().primitive, {rule.input(0)}, batched));
}

constexpr Primitive kCumulativeSum{
    .name = "cumsum",
    .infer = infer_like_input,
    .kernel = cumulative_kernel<cpu::cumulative_sum>,
    .jvp = backend::linear_jvp,
    .vjp =
        [](Backward& rule) {
          const int axis = axis_of(rule.attributes());
          rule.add_cotangent(0, flip(cumsum(flip(rule.cotangent(), axis), axis), axis));
        },
    .batch = cumulative_batch,
    .lower =
        [](const lowering::Step& step) {
          lowering::lower_cumulative(step, formula::kIndex<formula::Add>);
        },
};

constexpr Primitive kCumulativeProduct{
    .name = "cumprod",
    .infer = infer_like_input,
    .kernel = cumulative_kernel<cpu::cumulative_product>,
    .jvp =
        [](Forward& rule) {
          const int axis = axis_of(rule.call().attributes);
          const Tensor terms = delayed(rule.output(), axis, 1) * rule.tangent(0);
          rule.set_tangent(0, recurrence(rule.input(0), terms, axis));
        },
    .vjp =
        [](Backward& rule) {
          const int axis = axis_of(rule.attributes());
          rule.add_cotangent(0, reverse_recurrence(rule.input(0), rule.cotangent(), axis) *
                                    delayed(rule.output(), axis, 1));
        },
    .batch = cumulative_batch,
    .residuals = always({.inputs = 1, .outputs = 1}),
    .lower =
        [](const lowering::Step& step) {
          lowering::lower_cumulative(step, formula::kIndex<formula::Multiply>);
        },
};

void recurrence_jvp(Forward& rule) {
  const int axis = axis_of(rule.call().attributes);
  Tensor terms = rule.tangent(1);
  if (rule.tangent(0).defined()) {
    Tensor by_factors = delayed(rule.output(), axis, 0) * rule.tangent(0);
    terms = terms.defined() ? std::move(by_factors) + terms : std::move(by_factors);
  }
  rule.set_tangent(0, recurrence(rule.input(0), terms, axis));
}

void recurrence_vjp(Backward& rule) {
  const int axis = axis_of(rule.attributes());
  Tensor by_terms = reverse_recurrence(rule.input(0), rule.cotangent(), axis);
  if (rule.needs(0)) {
    rule.add_cotangent(0, delayed(rule.output(), axis, 0) * by_terms);
  }
  rule.add_cotangent(1, std::move(by_terms));
}

constexpr Primitive kRecurrence{
    .name = "recurrence",
    .infer = infer_like_input,
    .kernel =
        [](const Call& call, std::span<Tensor> outputs) {
          cpu::recurrence(view_of(outputs[0]), view_of(dense_host_array(call[0])),
                          view_of(dense_host_array(call[1])), axis_of(call.attributes));
        },
    .jvp = recurrence_jvp,
    .vjp = recurrence_vjp,
    .batch =
        [](Batch& rule) {
          rule.set_output(0, recurrence(rule.batched_input(0), rule.batched_input(1),
                                        axis_of(rule.call().attributes) + 1));
        },
    .residuals = {{{.inputs = 1, .outputs = 1}, {.inputs = 1}, {}}},
    .sparse =
        [](Sparse& rule) {
          // Until the first term, the factors multiply structural zeros.
          const int axis = axis_of(rule.call().attributes);
          const Tensor reached = cumsum(rule.pattern(1), axis) != 0;
          const Tensor factors = where(delayed(reached, axis, false), rule.call()[0], 0);
          rule.outputs()[0] = recurrence(factors, rule.call()[1], axis);
          rule.mark(reached);
        },
};

DType running_dtype(DType dtype) {
  if (has_derivative(dtype)) {
    return working_dtype(dtype);
  }
  return is_unsigned_integer(dtype) ? uint64 : int64;
}

Tensor run_along(std::string_view op, const Primitive& primitive, const Tensor& x,
                 std::optional<std::int64_t> axis, const CumulativeOptions& options) {
  const Sizes shape = checked_sizes(op, x);
  const int along = axis ? static_cast<int>(checked_axis(op, *axis, shape)) : 0;
  const DType dtype =
      options.dtype.value_or(has_derivative(x.dtype()) ? x.dtype() : running_dtype(x.dtype()));
  Tensor result = (axis ? x : flatten(x)).astype(dtype);
  if (result.size() > 0) {
    result = dispatch(primitive, {result.astype(running_dtype(dtype))}, CumulativeAttributes{along})
                 .astype(dtype);
  }
  return options.include_initial ? preceded_by(&primitive == &kCumulativeSum ? 0 : 1, result, along)
                                 : result;
}

/// The array API flattens nothing.
std::optional<std::int64_t> required_axis(std::string_view op, const Tensor& x,
                                          OptionalInteger axis) {
  if (checked(op, x).rank > 1 && !axis.get()) {
    fail<ShapeError>(op, ": shape ", x.shape(), " has several axes; name one, or flatten it");
  }
  return axis.get();
}

/// What `diff` joins to `x` along `axis`.
Tensor border(std::string_view name, const Tensor& given, const Tensor& x, std::size_t axis) {
  if (given.ndim() == 0) {
    return broadcast_to(given, one_slice(x, axis));
  }
  if (given.ndim() != x.ndim() || one_slice(given, axis) != one_slice(x, axis)) {
    fail<ShapeError>("diff: `", name, "` has shape ", given.shape(), " and the tensor has ",
                     x.shape(), "; they may differ only along axis ", axis);
  }
  return given;
}

}  // namespace

PrimitiveList cumulative_primitives() {
  return list_primitives<kCumulativeSum, kCumulativeProduct, kRecurrence>();
}

Tensor delayed(const Tensor& x, int axis, Scalar first) {
  return preceded_by(first, slice_along(x, axis, 0, backend::sizes(x)[axis] - 1), axis);
}

Tensor recurrence(const Tensor& factors, const Tensor& terms, int axis) {
  return dispatch(kRecurrence, {factors, terms}, CumulativeAttributes{axis});
}

}  // namespace detail

using namespace detail;

Tensor cumulative_sum(const Tensor& x, OptionalInteger axis, const CumulativeOptions& options) {
  constexpr std::string_view kOp = "cumulative_sum";
  return run_along(kOp, kCumulativeSum, x, required_axis(kOp, x, axis), options);
}

Tensor cumulative_prod(const Tensor& x, OptionalInteger axis, const CumulativeOptions& options) {
  constexpr std::string_view kOp = "cumulative_prod";
  return run_along(kOp, kCumulativeProduct, x, required_axis(kOp, x, axis), options);
}

Tensor cumsum(const Tensor& x, OptionalInteger axis, const CumulativeOptions& options) {
  return run_along("cumsum", kCumulativeSum, x, axis.get(), options);
}

Tensor cumprod(const Tensor& x, OptionalInteger axis, const CumulativeOptions& options) {
  return run_along("cumprod", kCumulativeProduct, x, axis.get(), options);
}

Tensor diff(const Tensor& x, Integer axis, const DiffOptions& options) {
  const std::size_t along = checked_axis("diff", axis, checked_sizes("diff", x));
  if (options.n < 0) {
    fail<ValueError>("diff: n must not be negative, and is ", std::int64_t{options.n});
  }
  Tensor result = x;
  if (options.prepend.defined()) {
    result = concat({border("prepend", options.prepend, x, along), result}, along);
  }
  if (options.append.defined()) {
    result = concat({result, border("append", options.append, x, along)}, along);
  }
  const std::int64_t length = backend::sizes(result)[along];
  const std::int64_t last = std::max<std::int64_t>(length - options.n, 0);
  if (last == 0 || result.size() == 0) {
    return slice_along(result, along, 0, last);
  }
  const DType dtype = result.dtype();
  const auto difference = dtype == bool_ ? not_equal : subtract;
  result = result.astype(options.n > 1 ? working_dtype(dtype) : dtype);
  for (std::int64_t count = length - 1; count >= last; --count) {
    result = difference(slice_along(result, along, 1, count), slice_along(result, along, 0, count));
  }
  return result.astype(dtype);
}

}  // namespace tendril
