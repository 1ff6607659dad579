#include <cmath>

#include <tendril/ops/validation.hpp>

#include "ops/complex/parts.hpp"
#include "ops/last_axis.hpp"

namespace tendril {

using namespace detail;

namespace {

Tensor heads(const Tensor& x) { return x(ellipsis, slice(0, -1)); }
Tensor tails(const Tensor& x) { return x(ellipsis, slice(1, none)); }

void require_vector(std::string_view op, const Tensor& x) {
  if (checked_sizes(op, x).size() != 1 || x.size() == 0) {
    fail<ShapeError>(op, ": shape ", x.shape(),
                     " is not that of a vector with elements; use vmap for a batch");
  }
}

/// The working dtype for a result of `dtype`. Integers, such as times, may differ only in digits
/// that float32 lacks.
DType dtype_for_differences(Operand x, DType dtype) {
  return tendril::result_type(dtype,
                              x.is_tensor() && is_integer(x.tensor().dtype()) ? float64 : float32);
}

/// Samples along their last axis, with the distances between them.
struct Samples {
  Samples(std::string_view op, const Tensor& given, Operand spacing, std::size_t axis)
      : dtype(inexact_dtype(result_type(op, given, spacing))) {
    const std::int64_t count = given.shape()[axis];
    values = moveaxis(promoted(op, given, dtype_for_differences(given, dtype)), axis, -1);
    const Tensor places = as_tensor(
        op, spacing, component_dtype(dtype_for_differences(spacing, dtype)), given.device());
    if (places.ndim() != 0 && places.shape() != Shape{count}) {
      fail<ShapeError>(op, ": the spacing has shape ", places.shape(),
                       "; give a number, or the positions of the ", count, " samples");
    }
    gaps = places.ndim() == 0 ? broadcast_to(places, {std::max<std::int64_t>(count - 1, 0)})
                              : tails(places) - heads(places);
  }

  /// Of the result.
  DType dtype;
  Tensor values;
  Tensor gaps;
};

}  // namespace

Tensor interp(Operand x, const Tensor& xp, const Tensor& fp, const InterpOptions& options) {
  constexpr std::string_view kOp = "interp";
  require_vector(kOp, xp);
  if (!same_sizes(checked_sizes(kOp, fp), backend::sizes(xp))) {
    fail<ShapeError>(kOp, ": xp has shape ", xp.shape(), " and fp ", fp.shape(),
                     "; they must be alike");
  }
  const DType dtype = inexact_dtype(common_dtype(kOp, {x, xp, fp}));
  const DType exact = component_dtype(dtype_for_differences(xp, dtype));
  const Tensor at = as_tensor(kOp, x, exact, xp.device());
  const Tensor knots = validated(promoted(kOp, xp, exact), ~(heads(xp) <= tails(xp)),
                                 "interp: xp must rise, and hold no NaN");
  const Tensor values = promoted(kOp, fp, working_dtype(dtype));
  const Tensor right =
      minimum(maximum(searchsorted(knots, at, {.side = Side::right}), 1), xp.size() - 1);
  const Tensor left = maximum(right - 1, 0);
  const Tensor width = knots[right] - knots[left];
  const Tensor share = where(width == 0, at * 0 + 1, (at - knots[left]) / width);
  const Tensor rise = values[right] - values[left];
  const Tensor beside_infinity =
      where(share == 0, values[left],
            where(share == 1, values[right], (1 - share) * values[left] + share * values[right]));
  const Tensor inside = where(isfinite(rise), values[left] + share * rise, beside_infinity);
  const Tensor before =
      where(at < knots[0], options.left ? full_like(values[0], *options.left) : values[0], inside);
  return where(at > knots[-1], options.right ? full_like(values[0], *options.right) : values[-1],
               before)
      .astype(dtype);
}

Tensor convolve(const Tensor& a, const Tensor& v, ConvolveMode mode) {
  require_vector("convolve", a);
  require_vector("convolve", v);
  if (a.size() < v.size()) {
    return convolve(v, a, mode);
  }
  if (is_complex(a.dtype()) || is_complex(v.dtype())) {
    return complex_product(a, v,
                           [&](const Tensor& x, const Tensor& y) { return convolve(x, y, mode); });
  }
  const Tensor signal = expand_dims(a, 1);
  if (mode == ConvolveMode::valid) {
    return squeeze(conv1d(signal, reshape(flip(v), {-1, 1, 1})), 1);
  }
  // Unlike padding with zeros, this gives no NaN at the ends for an infinite weight.
  const Tensor whole = squeeze(conv_transpose1d(signal, reshape(v, {-1, 1, 1})), 1);
  const std::int64_t first = (v.size() - 1) / 2;
  return mode == ConvolveMode::same ? whole[slice(first, first + a.size())] : whole;
}

Tensor gradient(const Tensor& samples, Operand spacing, OptionalInteger axis) {
  constexpr std::string_view kOp = "gradient";
  const Sizes shape = checked_sizes(kOp, samples);
  const std::size_t along = checked_axis(kOp, axis.get().value_or(0), shape);
  if ((!axis.get() && shape.size() > 1) || shape[along] < 2) {
    fail<ShapeError>(kOp, ": for shape ", samples.shape(),
                     ", name an axis that has two samples or more");
  }
  const Samples given(kOp, samples, spacing, along);
  const Tensor slopes = (tails(given.values) - heads(given.values)) / given.gaps;
  // The nearer neighbour counts for more, which makes the result exact for a parabola.
  const Tensor weight = tails(given.gaps) / (heads(given.gaps) + tails(given.gaps));
  const Tensor across = (tails(tails(given.values)) - heads(heads(given.values))) /
                        (heads(given.gaps) + tails(given.gaps));
  const bool is_even = !spacing.is_tensor() || spacing.tensor().ndim() == 0;
  const Tensor inner = is_even ? across : weight * heads(slopes) + (1 - weight) * tails(slopes);
  return moveaxis(
             concat({slopes(ellipsis, slice(0, 1)), inner, slopes(ellipsis, slice(-1, none))}, -1),
             -1, along)
      .astype(given.dtype);
}

Tensor trapezoid(const Tensor& samples, Operand spacing, Integer axis) {
  const Samples given("trapezoid", samples, spacing,
                      checked_axis("trapezoid", axis, checked_sizes("trapezoid", samples)));
  return sum((heads(given.values) + tails(given.values)) * (given.gaps / 2), -1)
      .astype(given.dtype);
}

Tensor polyval(const Tensor& coefficients, Operand x) {
  require_vector("polyval", coefficients);
  const DType dtype = result_type("polyval", coefficients, x);
  const Tensor at = as_tensor("polyval", x, working_dtype(dtype), coefficients.device());
  Tensor total = broadcast_to(promoted("polyval", coefficients[0], at.dtype()), at.shape());
  for (const Tensor& coefficient : coefficients[slice(1, none)]) {
    total = std::move(total) * at + coefficient;
  }
  return total.astype(dtype);
}

Tensor unwrap(const Tensor& x, Integer axis, double period) {
  const std::size_t along = checked_axis("unwrap", axis, checked_sizes("unwrap", x));
  if (period <= 0 || !std::isfinite(period)) {
    fail<ValueError>("unwrap: the period must be finite and above 0, not ", period);
  }
  const DType dtype = floating_dtype(x.dtype());
  return as_last_axis(
      promoted("unwrap", x, dtype_for_differences(x, dtype)), along, [&](const Tensor& rows) {
        const Tensor jumps = diff(rows, -1, {.prepend = rows(ellipsis, slice(0, 1))}) / period;
        return (rows - period * cumsum(sign(jumps) * ceil(abs(jumps) - 0.5), -1)).astype(dtype);
      });
}

}  // namespace tendril
