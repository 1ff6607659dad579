// Elementwise activations. The commonest have their derivative as one op.

#include <numbers>

#include <tendril/default_device.hpp>
#include <tendril/ops/manipulation.hpp>

#include "ops/elementwise/family.hpp"

namespace tendril {

using namespace detail;

namespace {

Tensor relu_gradient(Operand d, const Tensor& out);

}  // namespace

template <>
constexpr Elementwise detail::OpOf<formula::Relu>::op = elementwise<formula::Relu>(
    {kOut | kOneStep, [](Operand d, const Point& at) { return relu_gradient(d, at.out); },
     [](const Point& at) { return at.out != 0; }});

Tensor relu(Operand x) { return compute(kOpOf<formula::Relu>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::ReluGradient>::op = with_sparse(
    scaling_sparse,
    elementwise<formula::ReluGradient>(
        {kY | kOneStep, [](Operand d, const Point& at) { return relu_gradient(d, at.y); },
         [](const Point& at) { return at.y != 0; }}));

namespace {

Tensor relu_gradient(Operand d, const Tensor& out) {
  return compute(kOpOf<formula::ReluGradient>, d, out);
}

}  // namespace

/// Its second input follows from the first, which gets the whole derivative.
template <>
constexpr Elementwise detail::OpOf<formula::SigmoidSlope>::op = elementwise<formula::SigmoidSlope>(
    {kX | kOut, [](Operand d, const Point& at) { return d * (tanh(-0.5 * at.x) * at.out); }});

template <>
constexpr Elementwise detail::OpOf<formula::Sigmoid>::op =
    elementwise<formula::Sigmoid>({kX | kOut | kExactOut, [](Operand d, const Point& at) {
                                     return d * compute(kOpOf<formula::SigmoidSlope>, at.x, at.out);
                                   }});

Tensor sigmoid(Operand x) { return compute(kOpOf<formula::Sigmoid>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::Softplus>::op = elementwise<formula::Softplus>(
    {kX, [](Operand d, const Point& at) { return d * sigmoid(at.x); }});

Tensor softplus(Operand x) { return compute(kOpOf<formula::Softplus>, x); }

namespace {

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

}  // namespace

template <>
constexpr Elementwise detail::OpOf<formula::Silu>::op = elementwise<formula::Silu>(
    {kX, [](Operand d, const Point& at) { return d * silu_slope(at.x); }});

Tensor silu(Operand x) { return compute(kOpOf<formula::Silu>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::GeluSlope>::op = elementwise<formula::GeluSlope>(
    {kX, [](Operand d, const Point& at) { return d * gelu_curvature(at.x); }});

template <>
constexpr Elementwise detail::OpOf<formula::Gelu>::op = elementwise<formula::Gelu>(
    {kX, [](Operand d, const Point& at) { return d * compute(kOpOf<formula::GeluSlope>, at.x); }});

Tensor gelu(Operand x) { return compute(kOpOf<formula::Gelu>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::GeluTanh>::op = elementwise<formula::GeluTanh>(
    {kX, [](Operand d, const Point& at) { return d * gelu_tanh_slope(at.x); }});

Tensor gelu_tanh(Operand x) { return compute(kOpOf<formula::GeluTanh>, x); }

namespace {

/// `function` of `x` in at least float32, rounded once to the floating dtype of `x`.
template <std::invocable<Tensor> Function>
Tensor in_working_dtype(std::string_view op, Operand x, const Function& function) {
  const DType dtype = floating_dtype(common_dtype(op, {x}));
  if (is_complex(dtype)) {
    fail<DTypeError>(op, ": it is not defined for ", dtype, "; take real or abs first");
  }
  return function(as_tensor(op, x, working_dtype(dtype), default_device())).astype(dtype);
}

}  // namespace

Tensor leaky_relu(Operand x) { return leaky_relu(x, 0.01); }

Tensor leaky_relu(Operand x, double negative_slope) {
  return in_working_dtype("leaky_relu", x, [&](const Tensor& wide) {
    return negative_slope == 0 ? relu(wide) : where(wide > 0, wide, wide * negative_slope);
  });
}

Tensor elu(Operand x) { return elu(x, 1); }

Tensor elu(Operand x, double alpha) {
  return in_working_dtype("elu", x, [&](const Tensor& wide) {
    const Tensor is_positive = wide > 0;
    return where(is_positive, wide, expm1(where(is_positive, 0, wide)) * alpha);
  });
}

Tensor glu(Operand x) {
  return glu(as_tensor("glu", x, common_dtype("glu", {x}), default_device()), -1);
}

Tensor glu(const Tensor& x, Integer axis) {
  const Sizes shape = checked_sizes("glu", x);
  if (shape[checked_axis("glu", axis, shape)] % 2 != 0) {
    fail<ShapeError>("glu: axis ", std::int64_t{axis}, " of shape ", x.shape(),
                     " has an odd size, so it has no halves");
  }
  return in_working_dtype("glu", x, [&](const Tensor& wide) {
    const auto [values, gates] = split<2>(wide, axis);
    return values * sigmoid(gates);
  });
}

}  // namespace tendril
