// Exponentials, logarithms, roots and special functions.

#include <numbers>

#include "ops/elementwise/family.hpp"

namespace tendril {

using namespace detail;

template <>
constexpr Elementwise detail::OpOf<formula::Exp>::op =
    elementwise<formula::Exp>({kOut, [](Operand d, const Point& at) { return d * at.out; }});

Tensor exp(Operand x) { return compute(kOpOf<formula::Exp>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::Expm1>::op =
    elementwise<formula::Expm1>({kX, [](Operand d, const Point& at) { return d * exp(at.x); }});

Tensor expm1(Operand x) { return compute(kOpOf<formula::Expm1>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::Log>::op =
    elementwise<formula::Log>({kX, [](Operand d, const Point& at) { return d / at.x; }});

Tensor log(Operand x) { return compute(kOpOf<formula::Log>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::Log1p>::op =
    elementwise<formula::Log1p>({kX, [](Operand d, const Point& at) { return d / (1 + at.x); }});

Tensor log1p(Operand x) { return compute(kOpOf<formula::Log1p>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::Log2>::op = elementwise<formula::Log2>(
    {kX, [](Operand d, const Point& at) { return d / (at.x * std::numbers::ln2); }});

Tensor log2(Operand x) { return compute(kOpOf<formula::Log2>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::Log10>::op = elementwise<formula::Log10>(
    {kX, [](Operand d, const Point& at) { return d * std::numbers::log10e / at.x; }});

Tensor log10(Operand x) { return compute(kOpOf<formula::Log10>, x); }

namespace {

/// e^a / (e^a + e^b). Two infinities share evenly, but two empty terms get 0, as in `logsumexp`.
Tensor weight(const Tensor& a, const Tensor& b) {
  return sigmoid(where(isinf(a) & (a == b), minimum(a, 0), a - b));
}

}  // namespace

template <>
constexpr Elementwise detail::OpOf<formula::LogAddExp>::op = elementwise<formula::LogAddExp>(
    {kX | kY, [](Operand d, const Point& at) { return d * weight(at.x, at.y); }},
    {kX | kY, [](Operand d, const Point& at) { return d * weight(at.y, at.x); }});

Tensor logaddexp(Operand x, Operand y) { return compute(kOpOf<formula::LogAddExp>, x, y); }

template <>
constexpr Elementwise detail::OpOf<formula::Sqrt>::op =
    elementwise<formula::Sqrt>({kOut, [](Operand d, const Point& at) { return d / (2 * at.out); }});

Tensor sqrt(Operand x) { return compute(kOpOf<formula::Sqrt>, x); }

namespace {

/// x / hypot(x, y), but 0 at the origin, like the derivative of a norm.
Tensor hypot_slope(const Tensor& x, const Tensor& y);

}  // namespace

template <>
constexpr Elementwise detail::OpOf<formula::Hypot>::op = elementwise<formula::Hypot>(
    {kX | kY, [](Operand d, const Point& at) { return d * hypot_slope(at.x, at.y); }},
    {kX | kY, [](Operand d, const Point& at) { return d * hypot_slope(at.y, at.x); }});

Tensor hypot(Operand x, Operand y) { return compute(kOpOf<formula::Hypot>, x, y); }

namespace {

/// y / (x² + y²), the derivative by x of the angle from the y axis. It is NaN at the origin.
Tensor turning(const Point& at) { return hypot_slope(at.y, at.x) / hypot(at.x, at.y); }

}  // namespace

// Differentiating the quotient instead would subtract nearly equal terms where x is the larger.
template <>
constexpr Elementwise detail::OpOf<formula::HypotSlope>::op = elementwise<formula::HypotSlope>(
    {kX | kY,
     [](Operand d, const Point& at) { return d * (turning(at) * hypot_slope(at.y, at.x)); }},
    {kX | kY | kOut, [](Operand d, const Point& at) { return d * (turning(at) * -at.out); }});

namespace {

Tensor hypot_slope(const Tensor& x, const Tensor& y) {
  return compute(kOpOf<formula::HypotSlope>, x, y);
}

}  // namespace

template <>
constexpr Elementwise detail::OpOf<formula::Erf>::op =
    elementwise<formula::Erf>({kX, [](Operand d, const Point& at) {
                                 return d * (exp(-at.x * at.x) * (2 * std::numbers::inv_sqrtpi));
                               }});

Tensor erf(Operand x) { return compute(kOpOf<formula::Erf>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::ErfInv>::op =
    elementwise<formula::ErfInv>({kOut, [](Operand d, const Point& at) {
                                    return d *
                                           (exp(square(at.out)) * (0.5 / std::numbers::inv_sqrtpi));
                                  }});

Tensor erfinv(Operand x) { return compute(kOpOf<formula::ErfInv>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::Lgamma>::op = elementwise<formula::Lgamma>(
    {kX, [](Operand d, const Point& at) { return d * digamma(at.x); }});

Tensor lgamma(Operand x) { return compute(kOpOf<formula::Lgamma>, x); }

namespace {

Tensor polygamma_of(const Tensor& x, Operand order);

}  // namespace

template <>
constexpr Elementwise detail::OpOf<formula::Polygamma>::op = elementwise<formula::Polygamma>(
    {kX | kY, [](Operand d, const Point& at) { return d * polygamma_of(at.x, at.y + 1); }});

namespace {

Tensor polygamma_of(const Tensor& x, Operand order) {
  return compute(kOpOf<formula::Polygamma>, x, order);
}

}  // namespace

}  // namespace tendril
