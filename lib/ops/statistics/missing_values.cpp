// Reductions that skip NaN.

#include <cmath>

#include <tendril/ops/validation.hpp>

#include "ops/family.hpp"
#include "ops/reduction/reduction.hpp"

namespace tendril {

using namespace detail;

namespace {

Tensor filled_in(std::string_view op, const Tensor& x, const Axes& axes, double value) {
  reduce_attributes(op, x, axes, {});
  return has_derivative(x.dtype()) ? where(isnan(x), value, x) : x;
}

Tensor with_fractions(const Tensor& x) {
  return promoted("nanmean", x, working_dtype(inexact_dtype(x.dtype())));
}

Tensor skipping_extreme(std::string_view op, const Tensor& x, const Axes& axes, KeepDims keep,
                        bool is_max) {
  const Tensor all_given = filled_in(op, x, axes, is_max ? -HUGE_VAL : HUGE_VAL);
  const Tensor found = is_max ? max(all_given, axes, keep) : min(all_given, axes, keep);
  return is_floating(x.dtype()) ? where(all(isnan(x), axes, keep), NAN, found) : found;
}

Tensor skipping_position(std::string_view op, const Tensor& x, OptionalInteger axis, KeepDims keep,
                         bool is_max) {
  const Axes axes = axis.get() ? Axes(*axis.get()) : Axes(none);
  const Tensor hits = x == skipping_extreme(op, x, axes, keepdims, is_max);
  return validated(argmax(hits, axis, keep), ~any(hits, axes), "nanargmax, nanargmin: all are NaN");
}

/// A spread is a norm of the deviations, so that no square overflows on the way to it.
Tensor skipping_spread(std::string_view op, const Tensor& x, const Axes& axes,
                       const VarianceOptions& options, bool squares) {
  if (!has_derivative(checked(op, x).dtype)) {
    return squares ? var(x, axes, options) : tendril::std(x, axes, options);
  }
  const Tensor wide = with_fractions(filled_in(op, x, axes, 0));
  const Tensor is_missing = isnan(x);
  const KeepDims keep{options.keepdims};
  const Tensor deviations =
      abs(where(is_missing, 0, wide - nanmean(with_fractions(x), axes, keepdims)));
  const Tensor freedom =
      sum(~is_missing, axes, keep).astype(deviations.dtype()) - options.correction;
  const Tensor divisor = where(freedom > 0, freedom, NAN);
  const Tensor spread = squares ? sum(square(deviations), axes, keep) / divisor
                                : linalg::vector_norm(deviations, axes, keep) / sqrt(divisor);
  return spread.astype(component_dtype(inexact_dtype(x.dtype())));
}

}  // namespace

Tensor nan_to_num(const Tensor& x, const NanToNumOptions& options) {
  const DType dtype = checked("nan_to_num", x).dtype;
  if (is_complex(dtype)) {
    return complex(nan_to_num(real(x), options), nan_to_num(imag(x), options));
  }
  if (!is_floating(dtype)) {
    return x;
  }
  const Tensor below = where(x == INFINITY, options.posinf.value_or(finfo(dtype).max), x);
  return where(isnan(x), options.nan,
               where(x == -INFINITY, options.neginf.value_or(finfo(dtype).min), below));
}

Tensor nansum(const Tensor& x, const Axes& axes, KeepDims keep) {
  return sum(filled_in("nansum", x, axes, 0), axes, keep);
}

Tensor nanprod(const Tensor& x, const Axes& axes, KeepDims keep) {
  return prod(filled_in("nanprod", x, axes, 1), axes, keep);
}

Tensor nanmean(const Tensor& x, const Axes& axes, KeepDims keep) {
  const Tensor average = mean(with_fractions(filled_in("nanmean", x, axes, 0)), axes, keep);
  const Tensor share = mean((~isnan(x)).astype(component_dtype(average.dtype())), axes, keep);
  return (average / share).astype(inexact_dtype(x.dtype()));
}

Tensor nanmax(const Tensor& x, const Axes& axes, KeepDims keep) {
  return skipping_extreme("nanmax", x, axes, keep, true);
}

Tensor nanmin(const Tensor& x, const Axes& axes, KeepDims keep) {
  return skipping_extreme("nanmin", x, axes, keep, false);
}

Tensor nanargmax(const Tensor& x, OptionalInteger axis, KeepDims keep) {
  return skipping_position("nanargmax", x, axis, keep, true);
}

Tensor nanargmin(const Tensor& x, OptionalInteger axis, KeepDims keep) {
  return skipping_position("nanargmin", x, axis, keep, false);
}

Tensor nanvar(const Tensor& x, const Axes& axes, const VarianceOptions& options) {
  return skipping_spread("nanvar", x, axes, options, true);
}

Tensor nanstd(const Tensor& x, const Axes& axes, const VarianceOptions& options) {
  return skipping_spread("nanstd", x, axes, options, false);
}

}  // namespace tendril
