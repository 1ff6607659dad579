// Circular and hyperbolic functions, and their inverses.

#include "ops/elementwise_family.hpp"

namespace tendril {
namespace detail {
namespace {

/// 1 - x², which keeps its precision near 1 and -1.
Tensor one_minus_square(const Tensor& x) { return (1 - x) * (1 + x); }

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

constexpr Elementwise kAtan = elementwise<formula::Atan>(
    {kX, [](Operand d, const Point& at) { return d / (1 + square(at.x)); }});

constexpr Elementwise kAtan2 = elementwise<formula::Atan2>(
    {kX | kY, [](Operand d, const Point& at) { return d * over_squared_length(at.y, at); }},
    {kX | kY, [](Operand d, const Point& at) { return d * -over_squared_length(at.x, at); }});

constexpr Elementwise kSinh =
    elementwise<formula::Sinh>({kX, [](Operand d, const Point& at) { return d * cosh(at.x); }});

constexpr Elementwise kCosh =
    elementwise<formula::Cosh>({kX, [](Operand d, const Point& at) { return d * sinh(at.x); }});

/// Training spends much time here, so the backward step is one op.
Tensor tanh_gradient(Operand d, const Tensor& out);

constexpr Elementwise kTanh = elementwise<formula::Tanh>(
    {kOut, [](Operand d, const Point& at) { return tanh_gradient(d, at.out); }});

constexpr Elementwise kTanhGradient = elementwise<formula::TanhGradient>(
    {kY, [](Operand d, const Point& at) { return tanh_gradient(d, at.y); }},
    {kX | kY, [](Operand d, const Point& at) { return d * (-2 * at.x * at.y); }});

Tensor tanh_gradient(Operand d, const Tensor& out) { return compute(kTanhGradient, d, out); }

constexpr Elementwise kAsinh = elementwise<formula::Asinh>(
    {kX, [](Operand d, const Point& at) { return d / hypot(at.x, 1); }});

constexpr Elementwise kAcosh = elementwise<formula::Acosh>(
    {kX, [](Operand d, const Point& at) { return d / (sqrt(at.x - 1) * sqrt(at.x + 1)); }});

constexpr Elementwise kAtanh = elementwise<formula::Atanh>(
    {kX, [](Operand d, const Point& at) { return d / one_minus_square(at.x); }});

}  // namespace

PrimitiveList trigonometry_primitives() {
  return list_primitives<kSin, kCos, kTan, kAsin, kAcos, kAtan, kAtan2, kSinh, kCosh, kTanh,
                         kTanhGradient, kAsinh, kAcosh, kAtanh>();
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
