// Elementwise functions of floating-point numbers, and activations.

#include <numbers>

#include "ops/elementwise_family.hpp"

namespace tendril {
namespace detail {
namespace {

constexpr Elementwise kExp =
    elementwise<formula::Exp>({kOut, [](Operand d, const Point& at) { return d * at.out; }});

constexpr Elementwise kExpm1 =
    elementwise<formula::Expm1>({kX, [](Operand d, const Point& at) { return d * exp(at.x); }});

constexpr Elementwise kLog =
    elementwise<formula::Log>({kX, [](Operand d, const Point& at) { return d / at.x; }});

constexpr Elementwise kLog1p =
    elementwise<formula::Log1p>({kX, [](Operand d, const Point& at) { return d / (1 + at.x); }});

constexpr Elementwise kSqrt =
    elementwise<formula::Sqrt>({kOut, [](Operand d, const Point& at) { return d / (2 * at.out); }});

constexpr Elementwise kSin =
    elementwise<formula::Sin>({kX, [](Operand d, const Point& at) { return d * cos(at.x); }});

constexpr Elementwise kCos =
    elementwise<formula::Cos>({kX, [](Operand d, const Point& at) { return d * -sin(at.x); }});

constexpr Elementwise kErfInv = elementwise<formula::ErfInv>(
    {kOut, [](Operand d, const Point& at) {
       return d * (exp(square(at.out)) * (0.5 / std::numbers::inv_sqrtpi));
     }});

constexpr Elementwise kSigmoid = elementwise<formula::Sigmoid>(
    {kOut, [](Operand d, const Point& at) { return d * (at.out * (1 - at.out)); }});

// The two activations that training spends its time in have their backward step as one op.

Tensor tanh_gradient(Operand d, const Tensor& out);
Tensor relu_gradient(Operand d, const Tensor& out);

constexpr Elementwise kTanh = elementwise<formula::Tanh>(
    {kOut, [](Operand d, const Point& at) { return tanh_gradient(d, at.out); }});

constexpr Elementwise kTanhGradient = elementwise<formula::TanhGradient>(
    {kY, [](Operand d, const Point& at) { return tanh_gradient(d, at.y); }},
    {kX | kY, [](Operand d, const Point& at) { return d * (-2 * at.x * at.y); }});

constexpr Elementwise kRelu = elementwise<formula::Relu>(
    {kOut, [](Operand d, const Point& at) { return relu_gradient(d, at.out); }});

constexpr Elementwise kReluGradient = elementwise<formula::ReluGradient>(
    {kY, [](Operand d, const Point& at) { return relu_gradient(d, at.y); }});

Tensor tanh_gradient(Operand d, const Tensor& out) { return compute(kTanhGradient, d, out); }
Tensor relu_gradient(Operand d, const Tensor& out) { return compute(kReluGradient, d, out); }

}  // namespace

PrimitiveList math_primitives() {
  return list_primitives<kExp, kExpm1, kLog, kLog1p, kSqrt, kSin, kCos, kErfInv, kSigmoid, kTanh,
                         kTanhGradient, kRelu, kReluGradient>();
}

}  // namespace detail

using namespace detail;

Tensor exp(Operand x) { return compute(kExp, x); }
Tensor expm1(Operand x) { return compute(kExpm1, x); }
Tensor log(Operand x) { return compute(kLog, x); }
Tensor log1p(Operand x) { return compute(kLog1p, x); }
Tensor sqrt(Operand x) { return compute(kSqrt, x); }
Tensor sin(Operand x) { return compute(kSin, x); }
Tensor cos(Operand x) { return compute(kCos, x); }
Tensor erfinv(Operand x) { return compute(kErfInv, x); }
Tensor sigmoid(Operand x) { return compute(kSigmoid, x); }
Tensor tanh(Operand x) { return compute(kTanh, x); }
Tensor relu(Operand x) { return compute(kRelu, x); }

}  // namespace tendril
