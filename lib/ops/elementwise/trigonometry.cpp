// Circular and hyperbolic functions, and their inverses.

#include "ops/elementwise/family.hpp"

namespace tendril {

using namespace detail;

template <>
constexpr Elementwise detail::OpOf<formula::OneMinusSquare>::op =
    elementwise<formula::OneMinusSquare>(
        {kX, [](Operand d, const Point& at) { return d * (-2 * at.x); }});

namespace {

Tensor one_minus_square(const Tensor& x) { return compute(kOpOf<formula::OneMinusSquare>, x); }

/// side / (x² + y²), without squares that could overflow.
Tensor over_squared_length(const Tensor& side, const Point& at) {
  const Tensor length = hypot(at.x, at.y);
  return side / length / length;
}

}  // namespace

template <>
constexpr Elementwise detail::OpOf<formula::Sin>::op =
    elementwise<formula::Sin>({kX, [](Operand d, const Point& at) { return d * cos(at.x); }});

Tensor sin(Operand x) { return compute(kOpOf<formula::Sin>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::Cos>::op =
    elementwise<formula::Cos>({kX, [](Operand d, const Point& at) { return d * -sin(at.x); }});

Tensor cos(Operand x) { return compute(kOpOf<formula::Cos>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::Tan>::op = elementwise<formula::Tan>(
    {kOut, [](Operand d, const Point& at) { return d * (1 + square(at.out)); }});

Tensor tan(Operand x) { return compute(kOpOf<formula::Tan>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::Asin>::op = elementwise<formula::Asin>(
    {kX, [](Operand d, const Point& at) { return d / sqrt(one_minus_square(at.x)); }});

Tensor asin(Operand x) { return compute(kOpOf<formula::Asin>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::Acos>::op = elementwise<formula::Acos>(
    {kX, [](Operand d, const Point& at) { return d / -sqrt(one_minus_square(at.x)); }});

Tensor acos(Operand x) { return compute(kOpOf<formula::Acos>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::Atan>::op =
    elementwise<formula::Atan>({kX, [](Operand d, const Point& at) {
                                  // The square of x could overflow.
                                  const Tensor length = hypot(at.x, 1);
                                  return d / length / length;
                                }});

Tensor atan(Operand x) { return compute(kOpOf<formula::Atan>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::Atan2>::op = elementwise<formula::Atan2>(
    {kX | kY, [](Operand d, const Point& at) { return d * over_squared_length(at.y, at); }},
    {kX | kY, [](Operand d, const Point& at) { return d * -over_squared_length(at.x, at); }});

Tensor atan2(Operand y, Operand x) { return compute(kOpOf<formula::Atan2>, y, x); }

template <>
constexpr Elementwise detail::OpOf<formula::Sinh>::op =
    elementwise<formula::Sinh>({kX, [](Operand d, const Point& at) { return d * cosh(at.x); }});

Tensor sinh(Operand x) { return compute(kOpOf<formula::Sinh>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::Cosh>::op =
    elementwise<formula::Cosh>({kX, [](Operand d, const Point& at) { return d * sinh(at.x); }});

Tensor cosh(Operand x) { return compute(kOpOf<formula::Cosh>, x); }

/// Its second input follows from the first, which gets the whole derivative.
template <>
constexpr Elementwise detail::OpOf<formula::TanhSlope>::op = elementwise<formula::TanhSlope>(
    {kY | kOut, [](Operand d, const Point& at) { return d * (-2 * at.y * at.out); }});

template <>
constexpr Elementwise detail::OpOf<formula::Tanh>::op =
    elementwise<formula::Tanh>({kX | kOut | kExactOut, [](Operand d, const Point& at) {
                                  return d * compute(kOpOf<formula::TanhSlope>, at.x, at.out);
                                }});

Tensor tanh(Operand x) { return compute(kOpOf<formula::Tanh>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::Asinh>::op = elementwise<formula::Asinh>(
    {kX, [](Operand d, const Point& at) { return d / hypot(at.x, 1); }});

Tensor asinh(Operand x) { return compute(kOpOf<formula::Asinh>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::Acosh>::op = elementwise<formula::Acosh>(
    {kX, [](Operand d, const Point& at) { return d / (sqrt(at.x - 1) * sqrt(at.x + 1)); }});

Tensor acosh(Operand x) { return compute(kOpOf<formula::Acosh>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::Atanh>::op = elementwise<formula::Atanh>(
    {kX, [](Operand d, const Point& at) { return d / one_minus_square(at.x); }});

Tensor atanh(Operand x) { return compute(kOpOf<formula::Atanh>, x); }

}  // namespace tendril
