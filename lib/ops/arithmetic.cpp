// Elementwise arithmetic, extremes and rounding.

#include "ops/elementwise_family.hpp"

namespace tendril {
namespace detail {
namespace {

constexpr Partial kMinusOne{kNothing, [](Operand d, const Point&) { return -d; }};

void sum_sparse(Sparse& rule) {
  rule.run();
  if (rule.is_sparse(0) && rule.is_sparse(1)) {
    rule.mark(rule.pattern(0) | rule.pattern(1));
  }
}

void product_sparse(Sparse& rule) {
  rule.run();
  rule.clean_and_mark(rule.is_sparse(0) && rule.is_sparse(1)
                          ? rule.pattern(0) & rule.pattern(1)
                          : rule.pattern(rule.is_sparse(0) ? 0 : 1));
}

constexpr Elementwise kAdd = with_sparse(sum_sparse, elementwise<formula::Add>(kOne, kOne));

constexpr Elementwise kSubtract =
    with_sparse(sum_sparse, elementwise<formula::Subtract>(kOne, kMinusOne));

constexpr Elementwise kNegative =
    with_sparse(scaling_sparse, elementwise<formula::Negative>(kMinusOne));

constexpr Elementwise kMultiply = with_sparse(
    product_sparse, elementwise<formula::Multiply>(
                        {kY | kOneStep, [](Operand d, const Point& at) { return d * at.y; }},
                        {kX | kOneStep, [](Operand d, const Point& at) { return d * at.x; }}));

constexpr Elementwise kDivide =
    with_sparse(scaling_sparse,
                elementwise<formula::Divide>(
                    {kY | kOneStep, [](Operand d, const Point& at) { return d / at.y; }},
                    {kY | kOut, [](Operand d, const Point& at) { return d * -(at.out / at.y); }}));

constexpr Elementwise kRemainder = elementwise<formula::Remainder>(
    kOne, {kX | kY, [](Operand d, const Point& at) { return -d * floor_divide(at.x, at.y); }});

/// x⁰ is constant, so its derivative must not come out as 0 times infinity.
Tensor pow_by_base(Operand d, const Point& at) {
  const Tensor exponent = where((at.y == 0) & isinf(1 / at.x), 1, at.y - 1);
  return d * (at.y * pow(at.x, exponent));
}

Tensor pow_by_exponent(Operand d, const Point& at) {
  return d * (at.out * log(where(at.x == 0, 1, at.x)));
}

constexpr Elementwise kPow =
    elementwise<formula::Pow>({kX | kY, pow_by_base}, {kX | kOut, pow_by_exponent});

constexpr Elementwise kSquare =
    elementwise<formula::Square>({kX, [](Operand d, const Point& at) { return d * (2 * at.x); }});

constexpr Elementwise kAbs = elementwise<formula::Abs>(
    {kX | kOneStep, [](Operand d, const Point& at) { return d * sign(at.x); }});

/// All of the derivative where `a` is above `b`, and half of it in a tie.
Tensor share(const Tensor& a, const Tensor& b) {
  return where(a == b, 0.5, (a > b).astype(a.dtype()));
}

constexpr Partial kWhereAbove{kX | kY | kOneStep,
                              [](Operand d, const Point& at) { return d * share(at.x, at.y); },
                              [](const Point& at) { return ~(at.x < at.y); }};
constexpr Partial kWhereBelow{kX | kY | kOneStep,
                              [](Operand d, const Point& at) { return d * share(at.y, at.x); },
                              [](const Point& at) { return ~(at.x > at.y); }};

constexpr Elementwise kMaximum = elementwise<formula::Maximum>(kWhereAbove, kWhereBelow);
constexpr Elementwise kMinimum = elementwise<formula::Minimum>(kWhereBelow, kWhereAbove);

constexpr Elementwise kFloorDivide = step_function<formula::FloorDivide>();
constexpr Elementwise kSign = step_function<formula::Sign>();
constexpr Elementwise kFloor = step_function<formula::Floor>();
constexpr Elementwise kCeil = step_function<formula::Ceil>();
constexpr Elementwise kTrunc = step_function<formula::Trunc>();
constexpr Elementwise kRound = step_function<formula::Round>();

/// Rounding leaves integers as they are.
Tensor rounded(const Elementwise& op, Operand x) {
  return is_floating(result_type(op.name, x, x)) ? compute(op, x) : positive(x);
}

/// Signed exponents for the integers `x`. Throws for one that makes a fraction.
Tensor whole_exponents(Operand x, const Tensor& y) {
  broadcast_shape("pow", {x, y});
  const Tensor base = as_tensor("pow", x, result_type("pow", x, y), y.device());
  return within_range("pow", where(abs(base) == 1, y & 1, y), uint64,
                      "a negative power of an integer is a fraction, so convert the base to a "
                      "floating dtype with astype");
}

/// The dtype that several operands promote to. Numbers have their say last, since they are weak.
DType common_dtype(std::initializer_list<Operand> operands) {
  DType dtype = bool_;
  for (const Operand operand : operands) {
    dtype = operand.is_tensor() ? tendril::result_type(dtype, operand.tensor().dtype()) : dtype;
  }
  for (const Operand operand : operands) {
    dtype = operand.is_tensor() ? dtype : result_type(dtype, operand.number());
  }
  return dtype;
}

/// Whether a bound of `clip` can have an effect. A number has none if it lies on `side` of all that
/// an integer `dtype` holds.
bool can_bind(Operand bound, DType dtype, std::partial_ordering side) {
  if (bound.is_tensor() || !is_integer(dtype)) {
    return true;
  }
  if (compare_with_range(bound.number(), dtype) == side) {
    return false;
  }
  check_fits("clip", bound.number(), dtype);
  return true;
}

}  // namespace

PrimitiveList arithmetic_primitives() {
  return list_primitives<kAdd, kSubtract, kNegative, kMultiply, kDivide, kRemainder, kPow, kSquare,
                         kAbs, kMaximum, kMinimum, kFloorDivide, kSign, kFloor, kCeil, kTrunc,
                         kRound>();
}

}  // namespace detail

using namespace detail;

Tensor add(Operand x, Operand y) { return compute(kAdd, x, y); }
Tensor subtract(Operand x, Operand y) { return compute(kSubtract, x, y); }
Tensor multiply(Operand x, Operand y) { return compute(kMultiply, x, y); }
Tensor divide(Operand x, Operand y) { return compute(kDivide, x, y); }
Tensor floor_divide(Operand x, Operand y) { return compute(kFloorDivide, x, y); }
Tensor remainder(Operand x, Operand y) { return compute(kRemainder, x, y); }
Tensor maximum(Operand x, Operand y) { return compute(kMaximum, x, y); }
Tensor minimum(Operand x, Operand y) { return compute(kMinimum, x, y); }
Tensor negative(Operand x) { return compute(kNegative, x); }
Tensor abs(Operand x) { return compute(kAbs, x); }
Tensor sign(Operand x) { return compute(kSign, x); }
Tensor square(Operand x) { return compute(kSquare, x); }
Tensor floor(Operand x) { return rounded(kFloor, x); }
Tensor ceil(Operand x) { return rounded(kCeil, x); }
Tensor trunc(Operand x) { return rounded(kTrunc, x); }
Tensor round(Operand x) { return rounded(kRound, x); }

Tensor positive(Operand x) {
  return as_tensor("positive", x, result_type("positive", x, x), device_of({x}));
}

Tensor reciprocal(Operand x) {
  if (x.is_tensor()) {
    checked("reciprocal", x.tensor());
  }
  return 1 / x;
}

Tensor pow(Operand x, Operand y) {
  if (is_integer(result_type("pow", x, y))) {
    if (!y.is_tensor() && y.number().as<double>() < 0) {
      return compute(kPow, x, y.number().as<double>());
    }
    if (y.is_tensor() && is_signed_integer(y.tensor().dtype())) {
      return compute(kPow, x, whole_exponents(x, y.tensor()));
    }
  }
  const bool squares = x.is_tensor() && !y.is_tensor() && y.number().as<double>() == 2 &&
                       result_type("pow", x, y) == x.tensor().dtype();
  return squares ? square(x) : compute(kPow, x, y);
}

Tensor clip(Operand x, Bound low, Bound high) {
  const Operand lowest = low.get().value_or(false);
  const Operand highest = high.get().value_or(false);
  broadcast_shape("clip", {x, lowest, highest});
  const DType dtype = common_dtype({x, lowest, highest});
  Tensor result = as_tensor("clip", x, dtype, device_of({lowest, highest}));
  if (low.get() && can_bind(lowest, dtype, std::partial_ordering::less)) {
    result = maximum(std::move(result), lowest);
  }
  if (high.get() && can_bind(highest, dtype, std::partial_ordering::greater)) {
    result = minimum(std::move(result), highest);
  }
  return result;
}

}  // namespace tendril
