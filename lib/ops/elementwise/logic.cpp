// Comparisons, truth values, bits and selection.

#include <cmath>

#include "ops/complex/parts.hpp"
#include "ops/creation/creation.hpp"
#include "ops/elementwise/family.hpp"

namespace tendril {

using namespace detail;

template <>
constexpr Elementwise detail::OpOf<formula::Equal>::op = step_function<formula::Equal>();

template <>
constexpr Elementwise detail::OpOf<formula::NotEqual>::op = step_function<formula::NotEqual>();

template <>
constexpr Elementwise detail::OpOf<formula::Less>::op = step_function<formula::Less>();

template <>
constexpr Elementwise detail::OpOf<formula::LessEqual>::op = step_function<formula::LessEqual>();

template <>
constexpr Elementwise detail::OpOf<formula::IsNan>::op = step_function<formula::IsNan>();

Tensor isnan(Operand x) { return compute(kOpOf<formula::IsNan>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::IsInf>::op = step_function<formula::IsInf>();

Tensor isinf(Operand x) { return compute(kOpOf<formula::IsInf>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::IsFinite>::op = step_function<formula::IsFinite>();

Tensor isfinite(Operand x) { return compute(kOpOf<formula::IsFinite>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::BitwiseAnd>::op = step_function<formula::BitwiseAnd>();

Tensor bitwise_and(Operand x, Operand y) { return compute(kOpOf<formula::BitwiseAnd>, x, y); }

template <>
constexpr Elementwise detail::OpOf<formula::BitwiseOr>::op = step_function<formula::BitwiseOr>();

Tensor bitwise_or(Operand x, Operand y) { return compute(kOpOf<formula::BitwiseOr>, x, y); }

template <>
constexpr Elementwise detail::OpOf<formula::BitwiseXor>::op = step_function<formula::BitwiseXor>();

Tensor bitwise_xor(Operand x, Operand y) { return compute(kOpOf<formula::BitwiseXor>, x, y); }

template <>
constexpr Elementwise detail::OpOf<formula::BitwiseInvert>::op =
    step_function<formula::BitwiseInvert>();

Tensor bitwise_invert(Operand x) { return compute(kOpOf<formula::BitwiseInvert>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::BitwiseLeftShift>::op =
    step_function<formula::BitwiseLeftShift>();

Tensor bitwise_left_shift(Operand x, Operand y) {
  return compute(kOpOf<formula::BitwiseLeftShift>, x, y);
}

template <>
constexpr Elementwise detail::OpOf<formula::BitwiseRightShift>::op =
    step_function<formula::BitwiseRightShift>();

Tensor bitwise_right_shift(Operand x, Operand y) {
  return compute(kOpOf<formula::BitwiseRightShift>, x, y);
}

namespace {

void choice_sparse(Sparse& rule) {
  rule.run();
  rule.mark(where(rule.call()[0], rule.pattern(1), rule.pattern(2)));
}

}  // namespace

template <>
constexpr Elementwise detail::OpOf<formula::Where>::op = with_sparse(
    choice_sparse, elementwise<formula::Where>(
                       {},
                       {kX | kOneStep, [](Operand d, const Point& at) { return where(at.x, d, 0); },
                        [](const Point& at) { return at.x; }},
                       {kX | kOneStep, [](Operand d, const Point& at) { return where(at.x, 0, d); },
                        [](const Point& at) { return ~at.x; }}));

namespace {

/// What a comparison gives when its operands stand in `order`.
bool holds(const Elementwise& op, std::partial_ordering order) {
  if (std::is_lt(order)) {
    return &op != &kOpOf<formula::Equal>;
  }
  return &op == &kOpOf<formula::NotEqual>;
}

/// Compares integers with a number by its true value, which promotion might not keep.
Tensor compare_with_number(const Elementwise& op, const Tensor& integers, Scalar number,
                           bool number_first) {
  const auto in_order = [&](Operand a, Operand b) {
    return number_first ? compute(op, b, a) : compute(op, a, b);
  };
  const std::partial_ordering side = compare_with_range(number, integers.dtype());
  if (std::is_neq(side)) {
    return full_like(integers, holds(op, number_first ? side : 0 <=> side), bool_);
  }
  if (std::trunc(number.as<double>()) != number.as<double>()) {
    return in_order(integers.astype(float64), number);
  }
  return in_order(integers, boxed(op.name, number, integers.dtype(), integers.device()));
}

/// No dtype holds both a uint64 and a signed integer.
Tensor compare_across_signs(const Elementwise& op, const Tensor& x, const Tensor& y) {
  const bool signed_first = y.dtype() == uint64;
  const bool if_negative =
      holds(op, signed_first ? std::partial_ordering::less : std::partial_ordering::greater);
  return where((signed_first ? x : y) < 0, if_negative,
               compute(op, x.astype(uint64), y.astype(uint64)));
}

Tensor compare(const Elementwise& op, Operand x, Operand y) {
  const auto is_integer_tensor = [&](Operand operand) {
    return operand.is_tensor() && is_integer(checked(op.name, operand.tensor()).dtype);
  };
  if (is_integer_tensor(x) && !y.is_tensor()) {
    return compare_with_number(op, x.tensor(), y.number(), false);
  }
  if (is_integer_tensor(y) && !x.is_tensor()) {
    return compare_with_number(op, y.tensor(), x.number(), true);
  }
  if (is_integer_tensor(x) && is_integer_tensor(y) && result_type(op.name, x, y) == float64) {
    return compare_across_signs(op, x.tensor(), y.tensor());
  }
  return compute(op, x, y);
}

/// `greater` and its sibling run with their operands swapped, but report errors as they were
/// called.
Tensor compare_swapped(std::string_view name, const Elementwise& op, Operand x, Operand y) {
  const auto sizes = [&](Operand operand) {
    return operand.is_tensor() ? checked_sizes(name, operand.tensor()) : Sizes();
  };
  const Sizes first = sizes(x);
  const Sizes second = sizes(y);
  if (!first.empty() && !second.empty() && !same_sizes(first, second)) {
    broadcast_shape(name, {x, y});
  }
  return compare(op, y, x);
}

Tensor logical(std::string_view name, const Elementwise& op, Operand x, Operand y) {
  broadcast_shape(name, {x, y});
  const Device device = device_of({x, y});
  return compute(op, as_tensor(name, x, bool_, device), as_tensor(name, y, bool_, device));
}

}  // namespace

Tensor equal(Operand x, Operand y) { return compare(kOpOf<formula::Equal>, x, y); }
Tensor not_equal(Operand x, Operand y) { return compare(kOpOf<formula::NotEqual>, x, y); }
Tensor less(Operand x, Operand y) { return compare(kOpOf<formula::Less>, x, y); }
Tensor less_equal(Operand x, Operand y) { return compare(kOpOf<formula::LessEqual>, x, y); }
Tensor greater(Operand x, Operand y) {
  return compare_swapped("greater", kOpOf<formula::Less>, x, y);
}

Tensor greater_equal(Operand x, Operand y) {
  return compare_swapped("greater_equal", kOpOf<formula::LessEqual>, x, y);
}

Tensor logical_and(Operand x, Operand y) {
  return logical("logical_and", kOpOf<formula::BitwiseAnd>, x, y);
}
Tensor logical_or(Operand x, Operand y) {
  return logical("logical_or", kOpOf<formula::BitwiseOr>, x, y);
}
Tensor logical_xor(Operand x, Operand y) {
  return logical("logical_xor", kOpOf<formula::BitwiseXor>, x, y);
}
Tensor logical_not(Operand x) { return ~as_tensor("logical_not", x, bool_, device_of({x})); }

Tensor where(Operand condition, Operand x, Operand y) {
  const DType dtype = result_type(kOpOf<formula::Where>.name, x, y);
  const Device device = device_of({condition, x, y});
  if (is_complex(dtype)) {
    broadcast_shape("where", {condition, x, y});
    const auto parts = [&](Operand z) { return as_parts(as_tensor("where", z, dtype, device)); };
    return from_parts(
        where(expand_dims(as_tensor("where", condition, bool_, device), -1), parts(x), parts(y)));
  }
  std::array<Tensor, 3> holders;
  return dispatch(kOpOf<formula::Where>,
                  {as_input(kOpOf<formula::Where>.name, condition, bool_, device, holders[0]),
                   as_input(kOpOf<formula::Where>.name, x, dtype, device, holders[1], y),
                   as_input(kOpOf<formula::Where>.name, y, dtype, device, holders[2], x)});
}

Tensor isclose(Operand x, Operand y, const Tolerance& tolerance) {
  constexpr std::string_view kOp = "isclose";
  broadcast_shape(kOp, {x, y});
  const auto has_fractions = [](Operand operand) {
    return operand.is_tensor() && has_derivative(operand.tensor().dtype());
  };
  // The default dtype would round the numbers and integers by more than a tight tolerance.
  const DType dtype = has_fractions(x) || has_fractions(y) ? result_type(kOp, x, y) : float64;
  // The tolerance is the caller's word on rounding, so a rounded constant is not refused.
  const auto converted = [&](Operand operand) {
    return operand.is_tensor()
               ? operand.tensor().astype(working_dtype(dtype))
               : boxed(kOp, operand.number(), working_dtype(dtype), device_of({x, y}));
  };
  const Tensor a = converted(x);
  const Tensor b = converted(y);
  const Tensor near = abs(a - b) <= tolerance.atol + tolerance.rtol * abs(b);
  Tensor close = near;
  if (working_dtype(dtype) != dtype && x.is_tensor() != y.is_tensor()) {
    // No value of a half type can be closer to a number than the one that it rounds to.
    close = close | (a.astype(dtype) == b.astype(dtype));
  }
  close = (std::move(close) & isfinite(a) & isfinite(b)) | (a == b);
  return tolerance.equal_nan ? close | (isnan(a) & isnan(b)) : close;
}

bool allclose(Operand x, Operand y, const Tolerance& tolerance) {
  broadcast_shape("allclose", {x, y});
  return static_cast<bool>(all(isclose(x, y, tolerance)));
}

bool allclose(Operand x, Operand y, double rtol, double atol) {
  return allclose(x, y, {.rtol = rtol, .atol = atol});
}

}  // namespace tendril
