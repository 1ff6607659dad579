// The special functions that have a formula. Their slopes keep their digits in the tails.

#include <numbers>

#include "ops/elementwise/family.hpp"
#include "ops/special/floating.hpp"

namespace tendril {

using namespace detail;

namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::pi;
using std::numbers::sqrt2;

/// 2 x erfcx(x) - 2 / sqrt(pi). Far out these cancel, and the rest of the continued fraction of
/// erfcx gives their difference.
Tensor erfcx_slope(const Tensor& x, const Tensor& value) {
  const Tensor is_far = x > 4;
  const Tensor far = where(is_far, x, 4);
  Tensor rest = zeros_like(far);
  for (int k = x.dtype() == float64 ? 24 : 9; k > 0; --k) {
    rest = k / 2.0 / (far + rest);
  }
  return 2 * where(is_far, -rest * value, x * value - inv_sqrtpi);
}

/// I1(x) / x, given the scale by which `value` differs from I1(x).
Tensor i1_over_x(const Tensor& x, const Tensor& value, Operand scale) {
  const Tensor is_small = abs(x) < 0.01;
  return where(is_small, scale * horner(square(x), {1. / 2, 1. / 16, 1. / 384, 1. / 18432}),
               value / where(is_small, 1, x));
}

/// The slope of a scaled Bessel function. `near` is a difference that cancels far out, where this
/// differentiates the asymptotic series instead.
Tensor scaled_bessel_slope(int order, const Tensor& x, const Tensor& near) {
  std::array<double, 18> weights{};
  double term = -inv_sqrtpi / sqrt2;
  for (int k = 0; k < std::ssize(weights); ++k) {
    weights[k] = (k + 0.5) * term;
    term *= ((2 * k + 1) * (2 * k + 1) - 4 * order) / (8.0 * (k + 1));
  }
  const bool is_wide = x.dtype() == float64;
  const Tensor is_far = abs(x) > (is_wide ? 30 : 10);
  const Tensor inverse = 1 / where(is_far, abs(x), 30);
  const Tensor far =
      horner(inverse, std::span(weights).first(is_wide ? 18 : 12)) * inverse * sqrt(inverse);
  return where(is_far, order == 0 ? sign(x) * far : far, near);
}

Tensor sinc_slope(const Tensor& x, const Tensor& value) {
  const Tensor is_small = abs(x) < 0.25;
  const Tensor angle = pi * where(is_small, x, 0);
  const Tensor series =
      horner(square(angle), {-1. / 3, 1. / 30, -1. / 840, 1. / 45360, -1. / 3991680, 1. / 518918400,
                             -1. / 93405312000, 1. / 22230464256000});
  return where(is_small, pi * angle * series,
               (cos(pi * (x - 2 * round(x / 2))) - value) / where(is_small, 1, x));
}

/// x / y, but 0 where both are 0.
Tensor guarded_ratio(const Tensor& x, const Tensor& y) {
  return x / where((x == 0) & (y == 0), 1, y);
}

}  // namespace

template <>
constexpr Elementwise detail::OpOf<formula::Erfc>::op = elementwise<formula::Erfc>(
    {kX, [](Operand d, const Point& at) { return d * (exp(-square(at.x)) * (-2 * inv_sqrtpi)); }});

Tensor erfc(Operand x) { return compute(kOpOf<formula::Erfc>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::Erfcx>::op =
    elementwise<formula::Erfcx>({kX | kOut | kExactOut, [](Operand d, const Point& at) {
                                   return d * erfcx_slope(at.x, at.out);
                                 }});

Tensor erfcx(Operand x) { return compute(kOpOf<formula::Erfcx>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::Ndtr>::op =
    elementwise<formula::Ndtr>({kX, [](Operand d, const Point& at) {
                                  return d * (exp(-0.5 * square(at.x)) * (inv_sqrtpi / sqrt2));
                                }});

Tensor ndtr(Operand x) { return compute(kOpOf<formula::Ndtr>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::Ndtri>::op =
    elementwise<formula::Ndtri>({kX | kOut | kExactOut, [](Operand d, const Point& at) {
                                   return d * (exp(0.5 * square(at.out)) * (sqrt2 / inv_sqrtpi));
                                 }});

Tensor ndtri(Operand p) { return compute(kOpOf<formula::Ndtri>, p); }

template <>
constexpr Elementwise detail::OpOf<formula::I0>::op =
    elementwise<formula::I0>({kX, [](Operand d, const Point& at) { return d * i1(at.x); }});

Tensor i0(Operand x) { return compute(kOpOf<formula::I0>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::I1>::op = elementwise<formula::I1>(
    {kX | kOut | kExactOut, [](Operand d, const Point& at) {
       return d * where(isinf(at.out), abs(at.out), i0(at.x) - i1_over_x(at.x, at.out, 1));
     }});

Tensor i1(Operand x) { return compute(kOpOf<formula::I1>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::I0e>::op = elementwise<formula::I0e>(
    {kX | kOut | kExactOut, [](Operand d, const Point& at) {
       return d * scaled_bessel_slope(0, at.x, i1e(at.x) - sign(at.x) * at.out);
     }});

Tensor i0e(Operand x) { return compute(kOpOf<formula::I0e>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::I1e>::op = elementwise<formula::I1e>(
    {kX | kOut | kExactOut, [](Operand d, const Point& at) {
       return d * scaled_bessel_slope(
                      1, at.x, i0e(at.x) - abs(at.out) - i1_over_x(at.x, at.out, exp(-abs(at.x))));
     }});

Tensor i1e(Operand x) { return compute(kOpOf<formula::I1e>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::Sinc>::op =
    elementwise<formula::Sinc>({kX | kOut | kExactOut, [](Operand d, const Point& at) {
                                  return d * sinc_slope(at.x, at.out);
                                }});

Tensor sinc(Operand x) { return compute(kOpOf<formula::Sinc>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::Cbrt>::op = elementwise<formula::Cbrt>(
    {kOut, [](Operand d, const Point& at) { return d / (3 * square(at.out)); }});

Tensor cbrt(Operand x) { return compute(kOpOf<formula::Cbrt>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::Logit>::op = elementwise<formula::Logit>(
    {kX, [](Operand d, const Point& at) { return d / (at.x * (1 - at.x)); }});

Tensor logit(Operand p) { return compute(kOpOf<formula::Logit>, p); }

template <>
constexpr Elementwise detail::OpOf<formula::XLogY>::op = elementwise<formula::XLogY>(
    {kY, [](Operand d, const Point& at) { return d * log(at.y); }},
    {kX | kY, [](Operand d, const Point& at) { return d * guarded_ratio(at.x, at.y); }});

Tensor xlogy(Operand x, Operand y) { return compute(kOpOf<formula::XLogY>, x, y); }

template <>
constexpr Elementwise detail::OpOf<formula::XLog1pY>::op = elementwise<formula::XLog1pY>(
    {kY, [](Operand d, const Point& at) { return d * log1p(at.y); }},
    {kX | kY, [](Operand d, const Point& at) { return d * guarded_ratio(at.x, 1 + at.y); }});

Tensor xlog1py(Operand x, Operand y) { return compute(kOpOf<formula::XLog1pY>, x, y); }

Tensor digamma(Operand x) { return polygamma(0, x); }

Tensor polygamma(Integer order, Operand x) {
  if (order < 0 || order > 20) {
    fail<ValueError>("polygamma: the order is ", std::int64_t{order}, ", but must be from 0 to 20");
  }
  // A high power of x would leave the range of float32 before the factorial brings it back.
  const auto operands = floating_operands<1>("polygamma", {x}, order > 3 ? float64 : float32);
  return operands.narrowed(
      compute(kOpOf<formula::Polygamma>, operands.tensors[0], std::int64_t{order}));
}

Tensor log_ndtr(Operand x) {
  const auto operands = floating_operands<1>("log_ndtr", {x});
  const Tensor is_negative = operands.tensors[0] < 0;
  const Tensor lower = where(is_negative, operands.tensors[0], -operands.tensors[0]);
  const Tensor tail = log(0.5 * erfcx(lower * (-1 / sqrt2))) - 0.5 * lower * lower;
  return where(is_negative, tail, log1p(-ndtr(lower))).astype(operands.dtype);
}

Tensor log_sigmoid(Operand x) {
  const auto operands = floating_operands<1>("log_sigmoid", {x});
  return (-softplus(-operands.tensors[0])).astype(operands.dtype);
}

template <>
constexpr Elementwise detail::OpOf<formula::Rsqrt>::op = elementwise<formula::Rsqrt>(
    {kX | kOut, [](Operand d, const Point& at) { return d * (-0.5 * at.out / at.x); }});

Tensor rsqrt(Operand x) { return compute(kOpOf<formula::Rsqrt>, x); }

}  // namespace tendril
