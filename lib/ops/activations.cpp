// Elementwise activations. The commonest have their derivative as one op.

#include <numbers>

#include "ops/elementwise_family.hpp"

namespace tendril {
namespace detail {
namespace {

Tensor relu_gradient(Operand d, const Tensor& out);

constexpr Elementwise kRelu = elementwise<formula::Relu>(
    {kOut | kOneStep, [](Operand d, const Point& at) { return relu_gradient(d, at.out); },
     [](const Point& at) { return at.out != 0; }});

constexpr Elementwise kReluGradient = with_sparse(
    scaling_sparse,
    elementwise<formula::ReluGradient>(
        {kY | kOneStep, [](Operand d, const Point& at) { return relu_gradient(d, at.y); },
         [](const Point& at) { return at.y != 0; }}));

Tensor relu_gradient(Operand d, const Tensor& out) { return compute(kReluGradient, d, out); }

/// Its second input follows from the first, which gets the whole derivative.
constexpr Elementwise kSigmoidSlope = elementwise<formula::SigmoidSlope>(
    {kX | kOut, [](Operand d, const Point& at) { return d * (tanh(-0.5 * at.x) * at.out); }});

constexpr Elementwise kSigmoid =
    elementwise<formula::Sigmoid>({kX | kOut | kExactOut, [](Operand d, const Point& at) {
                                     return d * compute(kSigmoidSlope, at.x, at.out);
                                   }});

constexpr Elementwise kSoftplus = elementwise<formula::Softplus>(
    {kX, [](Operand d, const Point& at) { return d * sigmoid(at.x); }});

// The slopes below are constant beyond a bound. Clipping there avoids 0 times infinity.

Tensor silu_slope(const Tensor& input) {
  const Tensor x = clip(input, -800, 800);
  return sigmoid(x) * (1 + x * sigmoid(-x));
}

Tensor gelu_curvature(const Tensor& input) {
  const Tensor z = square(clip(input, -40, 40));
  return exp(-0.5 * z) * (2 - z) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
}

Tensor gelu_tanh_slope(const Tensor& input) {
  using Form = formula::GeluTanh;
  const Tensor x = clip(input, -Form::kBound, Form::kBound);
  const Tensor z = square(x);
  const Tensor inner = x * (Form::kLinear + Form::kCubic * z);
  return sigmoid(inner) * (1 + sigmoid(-inner) * x * (Form::kLinear + 3 * Form::kCubic * z));
}

constexpr Elementwise kSilu = elementwise<formula::Silu>(
    {kX, [](Operand d, const Point& at) { return d * silu_slope(at.x); }});

constexpr Elementwise kGeluSlope = elementwise<formula::GeluSlope>(
    {kX, [](Operand d, const Point& at) { return d * gelu_curvature(at.x); }});

constexpr Elementwise kGelu = elementwise<formula::Gelu>(
    {kX, [](Operand d, const Point& at) { return d * compute(kGeluSlope, at.x); }});

constexpr Elementwise kGeluTanh = elementwise<formula::GeluTanh>(
    {kX, [](Operand d, const Point& at) { return d * gelu_tanh_slope(at.x); }});

}  // namespace

PrimitiveList activation_primitives() {
  return list_primitives<kRelu, kReluGradient, kSigmoid, kSigmoidSlope, kSoftplus, kSilu, kGelu,
                         kGeluSlope, kGeluTanh>();
}

}  // namespace detail

using namespace detail;

Tensor relu(Operand x) { return compute(kRelu, x); }
Tensor sigmoid(Operand x) { return compute(kSigmoid, x); }
Tensor silu(Operand x) { return compute(kSilu, x); }
Tensor softplus(Operand x) { return compute(kSoftplus, x); }
Tensor gelu(Operand x) { return compute(kGelu, x); }
Tensor gelu_tanh(Operand x) { return compute(kGeluTanh, x); }

}  // namespace tendril
