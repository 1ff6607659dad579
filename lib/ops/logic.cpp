// Comparisons, truth values, bits and selection.

#include <cmath>

#include "ops/creation.hpp"
#include "ops/elementwise_family.hpp"

namespace tendril {
namespace detail {
namespace {

constexpr Elementwise kEqual = step_function<formula::Equal>();
constexpr Elementwise kNotEqual = step_function<formula::NotEqual>();
constexpr Elementwise kLess = step_function<formula::Less>();
constexpr Elementwise kLessEqual = step_function<formula::LessEqual>();
constexpr Elementwise kIsNan = step_function<formula::IsNan>();
constexpr Elementwise kIsInf = step_function<formula::IsInf>();
constexpr Elementwise kIsFinite = step_function<formula::IsFinite>();
constexpr Elementwise kAnd = step_function<formula::BitwiseAnd>();
constexpr Elementwise kOr = step_function<formula::BitwiseOr>();
constexpr Elementwise kXor = step_function<formula::BitwiseXor>();
constexpr Elementwise kInvert = step_function<formula::BitwiseInvert>();
constexpr Elementwise kLeftShift = step_function<formula::BitwiseLeftShift>();
constexpr Elementwise kRightShift = step_function<formula::BitwiseRightShift>();

void choice_sparse(Sparse& rule) {
  rule.run();
  rule.mark(where(rule.call()[0], rule.pattern(1), rule.pattern(2)));
}

constexpr Elementwise kWhere = with_sparse(
    choice_sparse, elementwise<formula::Where>(
                       {},
                       {kX | kOneStep, [](Operand d, const Point& at) { return where(at.x, d, 0); },
                        [](const Point& at) { return at.x; }},
                       {kX | kOneStep, [](Operand d, const Point& at) { return where(at.x, 0, d); },
                        [](const Point& at) { return ~at.x; }}));

/// What a comparison gives when its operands stand in `order`.
bool holds(const Elementwise& op, std::partial_ordering order) {
  if (std::is_lt(order)) {
    return &op != &kEqual;
  }
  return &op == &kNotEqual;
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

PrimitiveList logic_primitives() {
  return list_primitives<kEqual, kNotEqual, kLess, kLessEqual, kIsNan, kIsInf, kIsFinite, kAnd, kOr,
                         kXor, kInvert, kLeftShift, kRightShift, kWhere>();
}

}  // namespace detail

using namespace detail;

Tensor equal(Operand x, Operand y) { return compare(kEqual, x, y); }
Tensor not_equal(Operand x, Operand y) { return compare(kNotEqual, x, y); }
Tensor less(Operand x, Operand y) { return compare(kLess, x, y); }
Tensor less_equal(Operand x, Operand y) { return compare(kLessEqual, x, y); }
Tensor greater(Operand x, Operand y) { return compare_swapped("greater", kLess, x, y); }

Tensor greater_equal(Operand x, Operand y) {
  return compare_swapped("greater_equal", kLessEqual, x, y);
}

Tensor isnan(Operand x) { return compute(kIsNan, x); }
Tensor isinf(Operand x) { return compute(kIsInf, x); }
Tensor isfinite(Operand x) { return compute(kIsFinite, x); }
Tensor logical_and(Operand x, Operand y) { return logical("logical_and", kAnd, x, y); }
Tensor logical_or(Operand x, Operand y) { return logical("logical_or", kOr, x, y); }
Tensor logical_xor(Operand x, Operand y) { return logical("logical_xor", kXor, x, y); }
Tensor logical_not(Operand x) { return ~as_tensor("logical_not", x, bool_, device_of({x})); }
Tensor bitwise_and(Operand x, Operand y) { return compute(kAnd, x, y); }
Tensor bitwise_or(Operand x, Operand y) { return compute(kOr, x, y); }
Tensor bitwise_xor(Operand x, Operand y) { return compute(kXor, x, y); }
Tensor bitwise_invert(Operand x) { return compute(kInvert, x); }
Tensor bitwise_left_shift(Operand x, Operand y) { return compute(kLeftShift, x, y); }
Tensor bitwise_right_shift(Operand x, Operand y) { return compute(kRightShift, x, y); }

Tensor where(Operand condition, Operand x, Operand y) {
  const DType dtype = result_type(kWhere.name, x, y);
  const Device device = device_of({condition, x, y});
  std::array<Tensor, 3> holders;
  return dispatch(kWhere, {as_input(kWhere.name, condition, bool_, device, holders[0]),
                           as_input(kWhere.name, x, dtype, device, holders[1], y),
                           as_input(kWhere.name, y, dtype, device, holders[2], x)});
}

Tensor isclose(Operand x, Operand y, const Tolerance& tolerance) {
  constexpr std::string_view kOp = "isclose";
  broadcast_shape(kOp, {x, y});
  const auto is_floating_tensor = [](Operand operand) {
    return operand.is_tensor() && is_floating(operand.tensor().dtype());
  };
  // The default dtype would round the numbers and integers by more than a tight tolerance.
  const DType dtype =
      is_floating_tensor(x) || is_floating_tensor(y) ? result_type(kOp, x, y) : float64;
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
