// Elementwise arithmetic, extremes and rounding.

#include "ops/elementwise/family.hpp"

namespace tendril {

using namespace detail;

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

}  // namespace

template <>
constexpr Elementwise detail::OpOf<formula::Add>::op =
    with_sparse(sum_sparse, elementwise<formula::Add>(kOne, kOne));

Tensor add(Operand x, Operand y) { return compute(kOpOf<formula::Add>, x, y); }

template <>
constexpr Elementwise detail::OpOf<formula::Subtract>::op =
    with_sparse(sum_sparse, elementwise<formula::Subtract>(kOne, kMinusOne));

Tensor subtract(Operand x, Operand y) { return compute(kOpOf<formula::Subtract>, x, y); }

template <>
constexpr Elementwise detail::OpOf<formula::Negative>::op =
    with_sparse(scaling_sparse, elementwise<formula::Negative>(kMinusOne));

Tensor negative(Operand x) { return compute(kOpOf<formula::Negative>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::Multiply>::op = with_sparse(
    product_sparse, elementwise<formula::Multiply>(
                        {kY | kOneStep, [](Operand d, const Point& at) { return d * at.y; }},
                        {kX | kOneStep, [](Operand d, const Point& at) { return d * at.x; }}));

Tensor multiply(Operand x, Operand y) { return compute(kOpOf<formula::Multiply>, x, y); }

template <>
constexpr Elementwise detail::OpOf<formula::Divide>::op =
    with_sparse(scaling_sparse,
                elementwise<formula::Divide>(
                    {kY | kOneStep, [](Operand d, const Point& at) { return d / at.y; }},
                    {kY | kOut, [](Operand d, const Point& at) { return d * -(at.out / at.y); }}));

Tensor divide(Operand x, Operand y) { return compute(kOpOf<formula::Divide>, x, y); }

template <>
constexpr Elementwise detail::OpOf<formula::Remainder>::op = elementwise<formula::Remainder>(
    kOne, {kX | kY, [](Operand d, const Point& at) { return -d * floor_divide(at.x, at.y); }});

Tensor remainder(Operand x, Operand y) { return compute(kOpOf<formula::Remainder>, x, y); }

namespace {

/// x⁰ is constant, so its derivative must not come out as 0 times infinity.
Tensor pow_by_base(Operand d, const Point& at) {
  const Tensor exponent = where((at.y == 0) & isinf(1 / at.x), 1, at.y - 1);
  return d * (at.y * pow(at.x, exponent));
}

Tensor pow_by_exponent(Operand d, const Point& at) {
  return d * (at.out * log(where(at.x == 0, 1, at.x)));
}

}  // namespace

template <>
constexpr Elementwise detail::OpOf<formula::Pow>::op =
    elementwise<formula::Pow>({kX | kY, pow_by_base}, {kX | kOut, pow_by_exponent});

template <>
constexpr Elementwise detail::OpOf<formula::Square>::op =
    elementwise<formula::Square>({kX, [](Operand d, const Point& at) { return d * (2 * at.x); }});

Tensor square(Operand x) { return compute(kOpOf<formula::Square>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::Abs>::op = elementwise<formula::Abs>(
    {kX | kOneStep, [](Operand d, const Point& at) { return d * sign(at.x); }});

Tensor abs(Operand x) { return compute(kOpOf<formula::Abs>, x); }

namespace {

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

}  // namespace

template <>
constexpr Elementwise detail::OpOf<formula::Maximum>::op =
    elementwise<formula::Maximum>(kWhereAbove, kWhereBelow);

Tensor maximum(Operand x, Operand y) { return compute(kOpOf<formula::Maximum>, x, y); }

template <>
constexpr Elementwise detail::OpOf<formula::Minimum>::op =
    elementwise<formula::Minimum>(kWhereBelow, kWhereAbove);

Tensor minimum(Operand x, Operand y) { return compute(kOpOf<formula::Minimum>, x, y); }

template <>
constexpr Elementwise detail::OpOf<formula::FloorDivide>::op =
    step_function<formula::FloorDivide>();

Tensor floor_divide(Operand x, Operand y) { return compute(kOpOf<formula::FloorDivide>, x, y); }

template <>
constexpr Elementwise detail::OpOf<formula::Sign>::op = step_function<formula::Sign>();

Tensor sign(Operand x) { return compute(kOpOf<formula::Sign>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::Floor>::op = step_function<formula::Floor>();

template <>
constexpr Elementwise detail::OpOf<formula::Ceil>::op = step_function<formula::Ceil>();

template <>
constexpr Elementwise detail::OpOf<formula::Trunc>::op = step_function<formula::Trunc>();

template <>
constexpr Elementwise detail::OpOf<formula::Round>::op = step_function<formula::Round>();

namespace {

/// Rounding leaves integers as they are.
Tensor rounded(const Elementwise& op, Operand x) {
  return has_derivative(result_type(op.name, x, x)) ? compute(op, x) : positive(x);
}

/// Signed exponents for the integers `x`. Throws for one that makes a fraction.
Tensor whole_exponents(Operand x, const Tensor& y) {
  broadcast_shape("pow", {x, y});
  const Tensor base = as_tensor("pow", x, result_type("pow", x, y), y.device());
  return within_range("pow", where(abs(base) == 1, y & 1, y), uint64,
                      "a negative power of an integer is a fraction, so convert the base to a "
                      "floating dtype with astype");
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

Tensor floor(Operand x) { return rounded(kOpOf<formula::Floor>, x); }
Tensor ceil(Operand x) { return rounded(kOpOf<formula::Ceil>, x); }
Tensor trunc(Operand x) { return rounded(kOpOf<formula::Trunc>, x); }
Tensor round(Operand x) { return rounded(kOpOf<formula::Round>, x); }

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
      return compute(kOpOf<formula::Pow>, x, y.number().as<double>());
    }
    if (y.is_tensor() && is_signed_integer(y.tensor().dtype())) {
      return compute(kOpOf<formula::Pow>, x, whole_exponents(x, y.tensor()));
    }
  }
  const bool squares = x.is_tensor() && !y.is_tensor() && y.number().as<double>() == 2 &&
                       result_type("pow", x, y) == x.tensor().dtype();
  return squares ? square(x) : compute(kOpOf<formula::Pow>, x, y);
}

Tensor clip(Operand x, Bound low, Bound high) {
  const Operand lowest = low.get().value_or(false);
  const Operand highest = high.get().value_or(false);
  broadcast_shape("clip", {x, lowest, highest});
  const DType dtype = common_dtype("clip", {x, lowest, highest});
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
