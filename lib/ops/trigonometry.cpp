// Circular and hyperbolic functions, and their inverses.

#include "ops/elementwise_family.hpp"

namespace tendril {
namespace detail {
namespace {

constexpr Elementwise kOneMinusSquare = elementwise<formula::OneMinusSquare>(
    {kX, [](Operand d, const Point& at) { return d * (-2 * at.x); }});

Tensor one_minus_square(const Tensor& x) { return compute(kOneMinusSquare, x); }

/// side / (x² + y²), without squares that could overflow.
Tensor over_squared_length(const Tensor& side, const Point& at) {
  const Tensor length = hypot(at.x, at.y);
  return side / length / length;
}

constexpr Elementwise kSin =
    elementwise<formula::Sin>({kX, [](Operand d, const Point& at) { return d * cos(at.x); }});

constexpr Elementwise kCos =
    elementwise<formula::Cos>({kX, [](Operand d, const Point& at) { return d * -sin(at.x); }});

constexpr Elementwise kTan = elementwise<formula::Tan>(
    {kOut, [](Operand d, const Point& at) { return d * (1 + square(at.out)); }});

constexpr Elementwise kAsin = elementwise<formula::Asin>(
    {kX, [](Operand d, const Point& at) { return d / sqrt(one_minus_square(at.x)); }});

constexpr Elementwise kAcos = elementwise<formula::Acos>(
    {kX, [](Operand d, const Point& at) { return d / -sqrt(one_minus_square(at.x)); }});

constexpr Elementwise kAtan = elementwise<formula::Atan>({kX, [](Operand d, const Point& at) {
                                                            // The square of x could overflow.
                                                            const Tensor length = hypot(at.x, 1);
                                                            return d / length / length;
                                                          }});

constexpr Elementwise kAtan2 = elementwise<formula::Atan2>(
    {kX | kY, [](Operand d, const Point& at) { return d * over_squared_length(at.y, at); }},
    {kX | kY, [](Operand d, const Point& at) { return d * -over_squared_length(at.x, at); }});

constexpr Elementwise kSinh =
    elementwise<formula::Sinh>({kX, [](Operand d, const Point& at) { return d * cosh(at.x); }});

constexpr Elementwise kCosh =
    elementwise<formula::Cosh>({kX, [](Operand d, const Point& at) { return d * sinh(at.x); }});

/// Its second input follows from the first, which gets the whole derivative.
constexpr Elementwise kTanhSlope = elementwise<formula::TanhSlope>(
    {kY | kOut, [](Operand d, const Point& at) { return d * (-2 * at.y * at.out); }});

constexpr Elementwise kTanh =
    elementwise<formula::Tanh>({kX | kOut | kExactOut, [](Operand d, const Point& at) {
                                  return d * compute(kTanhSlope, at.x, at.out);
                                }});

constexpr Elementwise kAsinh = elementwise<formula::Asinh>(
    {kX, [](Operand d, const Point& at) { return d / hypot(at.x, 1); }});

constexpr Elementwise kAcosh = elementwise<formula::Acosh>(
    {kX, [](Operand d, const Point& at) { return d / (sqrt(at.x - 1) * sqrt(at.x + 1)); }});

constexpr Elementwise kAtanh = elementwise<formula::Atanh>(
    {kX, [](Operand d, const Point& at) { return d / one_minus_square(at.x); }});

}  // namespace

PrimitiveList trigonometry_primitives() {
  return list_primitives<kSin, kCos, kTan, kAsin, kAcos, kAtan, kAtan2, kSinh, kCosh, kTanh,
                         kTanhSlope, kAsinh, kAcosh, kAtanh, kOneMinusSquare>();
}

}  // namespace detail

using namespace detail;

Tensor sin(Operand x) { return compute(kSin, x); }
Tensor cos(Operand x) { return compute(kCos, x); }
Tensor tan(Operand x) { return compute(kTan, x); }
Tensor asin(Operand x) { return compute(kAsin, x); }
Tensor acos(Operand x) { return compute(kAcos, x); }
Tensor atan(Operand x) { return compute(kAtan, x); }
Tensor atan2(Operand y, Operand x) { return compute(kAtan2, y, x); }
Tensor sinh(Operand x) { return compute(kSinh, x); }
Tensor cosh(Operand x) { return compute(kCosh, x); }
Tensor tanh(Operand x) { return compute(kTanh, x); }
Tensor asinh(Operand x) { return compute(kAsinh, x); }
Tensor acosh(Operand x) { return compute(kAcosh, x); }
Tensor atanh(Operand x) { return compute(kAtanh, x); }

}  // namespace tendril
