// What depends on the order of values: quantiles, membership and running extremes.

#include <cmath>

#include <tendril/ops/validation.hpp>

#include "core/transfer.hpp"
#include "ops/creation/creation.hpp"
#include "ops/last_axis.hpp"
#include "ops/reduction/reduction.hpp"

namespace tendril {
namespace detail {
namespace {

Tensor quantile_of(std::string_view op, const Tensor& x, Operand q, const Axes& axes, KeepDims keep,
                   bool skips_nan) {
  const auto reduce = reduce_attributes(op, x, axes, keep);
  const Sizes shape = backend::sizes(x);
  if (reduced_count(shape, reduce.axes) == 0) {
    fail<ShapeError>(op, ": the axes ", reduce.axes, " of shape ", x.shape(), " are empty");
  }
  const Tensor given = as_tensor(op, q, float64, x.device());
  const Tensor shares =
      validated(flatten(given), ~((given >= 0) & (given <= 1)), "quantile: q must be from 0 to 1");
  const DType dtype = floating_dtype(x.dtype());
  // Each NaN is sorted to the end.
  const Tensor sorted = sort(merged_at_end(promoted(op, x, working_dtype(dtype)), reduce.axes));
  const Tensor last = maximum(sum(~isnan(sorted), -1, keepdims) - 1, 0);
  const Tensor position = shares * last;
  const Tensor below = minimum(floor(position).astype(int64), maximum(last - 1, 0));
  const Tensor weight = (position - below).astype(sorted.dtype());
  const Tensor low = take_along_axis(sorted, below);
  const Tensor high = take_along_axis(sorted, minimum(below + 1, last));
  const Tensor gap = high - low;
  const Tensor between = where(weight < 0.5, low + weight * gap, high - (1 - weight) * gap);
  const Tensor beside_infinity =
      where(weight == 0, low, where(weight == 1, high, (1 - weight) * low + weight * high));
  Tensor found = where(isfinite(gap), between, beside_infinity);
  if (!skips_nan) {
    const Tensor largest = sorted(ellipsis, slice(-1, none));
    found = where(isnan(largest), largest, found);
  }
  return reshape(moveaxis(found, -1, 0),
                 joined({given.shape(), reduced_shape(shape, reduce.axes, reduce.keepdims)}))
      .astype(dtype);
}

template <Number T>
void find_running_maxima(const Tensor& rows, std::int64_t* positions) {
  const std::int64_t length = backend::sizes(rows).back();
  for (std::int64_t start = 0; start < rows.size(); start += length) {
    const T* const row = elements_of<const T>(rows) + start;
    std::int64_t best = 0;
    for (std::int64_t i = 0; i < length; ++i) {
      best = row[i] > row[best] || std::isnan(row[i]) ? i : best;
      positions[start + i] = best;
    }
  }
}

/// Along the last axis of float64, int64 or uint64 rows.
constexpr Primitive kRunningArgmax{
    .name = "running_argmax",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          infer_like_input(call, outputs);
          outputs[0].dtype = int64;
        },
    .kernel =
        [](const Call& call, std::span<Tensor> outputs) {
          const DType dtype = call[0].dtype();
          const auto find = dtype == float64 ? find_running_maxima<double>
                            : dtype == int64 ? find_running_maxima<std::int64_t>
                                             : find_running_maxima<std::uint64_t>;
          find(dense_host_array(call[0]), elements_of<std::int64_t>(outputs[0]));
        },
    .batch = backend::broadcasting_batch,
    .piecewise_constant = true,
};

Tensor running_extreme(std::string_view op, const Tensor& x, OptionalInteger axis, bool is_max) {
  const Sizes shape = checked_sizes(op, x);
  const std::size_t along = axis.get() ? checked_axis(op, *axis.get(), shape) : 0;
  return as_last_axis(axis.get() ? x : flatten(x), along, [&](const Tensor& rows) {
    const bool has_fractions = has_derivative(x.dtype());
    const Tensor keys = rows.astype(has_fractions ? float64 : x.dtype() == uint64 ? uint64 : int64);
    return take_along_axis(rows, dispatch(kRunningArgmax, {is_max          ? keys
                                                           : has_fractions ? -keys
                                                                           : ~keys}));
  });
}

}  // namespace

PrimitiveList running_extreme_primitives() { return list_primitives<kRunningArgmax>(); }

}  // namespace detail

using namespace detail;

Tensor quantile(const Tensor& x, Operand q, const Axes& axes, KeepDims keep) {
  return quantile_of("quantile", x, q, axes, keep, false);
}

Tensor nanquantile(const Tensor& x, Operand q, const Axes& axes, KeepDims keep) {
  return quantile_of("nanquantile", x, q, axes, keep, true);
}

Tensor median(const Tensor& x, const Axes& axes, KeepDims keep) {
  return quantile_of("median", x, 0.5, axes, keep, false);
}

Tensor nanmedian(const Tensor& x, const Axes& axes, KeepDims keep) {
  return quantile_of("nanmedian", x, 0.5, axes, keep, true);
}

Tensor isin(const Tensor& x, const Tensor& candidates) {
  checked("isin", x);
  if (checked("isin", candidates).size == 0) {
    return full_like(x, false, bool_);
  }
  const Tensor sorted = sort(flatten(candidates));
  return take(sorted, minimum(searchsorted(sorted, x), sorted.size() - 1)) == x;
}

Tensor cummax(const Tensor& x, OptionalInteger axis) {
  return running_extreme("cummax", x, axis, true);
}
Tensor cummin(const Tensor& x, OptionalInteger axis) {
  return running_extreme("cummin", x, axis, false);
}

}  // namespace tendril
