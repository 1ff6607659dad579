// Exponentials, logarithms, roots and special functions.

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

constexpr Elementwise kLog2 = elementwise<formula::Log2>(
    {kX, [](Operand d, const Point& at) { return d / (at.x * std::numbers::ln2); }});

constexpr Elementwise kLog10 = elementwise<formula::Log10>(
    {kX, [](Operand d, const Point& at) { return d * std::numbers::log10e / at.x; }});

/// e^a / (e^a + e^b). Two infinities share evenly, but two empty terms get 0, as in `logsumexp`.
Tensor weight(const Tensor& a, const Tensor& b) {
  return sigmoid(where(isinf(a) & (a == b), minimum(a, 0), a - b));
}

constexpr Elementwise kLogAddExp = elementwise<formula::LogAddExp>(
    {kX | kY, [](Operand d, const Point& at) { return d * weight(at.x, at.y); }},
    {kX | kY, [](Operand d, const Point& at) { return d * weight(at.y, at.x); }});

constexpr Elementwise kSqrt =
    elementwise<formula::Sqrt>({kOut, [](Operand d, const Point& at) { return d / (2 * at.out); }});

/// x / hypot(x, y), but 0 at the origin, like the derivative of a norm.
Tensor hypot_slope(const Tensor& x, const Tensor& y);

constexpr Elementwise kHypot = elementwise<formula::Hypot>(
    {kX | kY, [](Operand d, const Point& at) { return d * hypot_slope(at.x, at.y); }},
    {kX | kY, [](Operand d, const Point& at) { return d * hypot_slope(at.y, at.x); }});

/// y / (x² + y²), the derivative by x of the angle from the y axis. It is NaN at the origin.
Tensor turning(const Point& at) { return hypot_slope(at.y, at.x) / hypot(at.x, at.y); }

// Differentiating the quotient instead would subtract nearly equal terms where x is the larger.
constexpr Elementwise kHypotSlope = elementwise<formula::HypotSlope>(
    {kX | kY,
     [](Operand d, const Point& at) { return d * (turning(at) * hypot_slope(at.y, at.x)); }},
    {kX | kY | kOut, [](Operand d, const Point& at) { return d * (turning(at) * -at.out); }});

Tensor hypot_slope(const Tensor& x, const Tensor& y) { return compute(kHypotSlope, x, y); }

constexpr Elementwise kErf =
    elementwise<formula::Erf>({kX, [](Operand d, const Point& at) {
                                 return d * (exp(-at.x * at.x) * (2 * std::numbers::inv_sqrtpi));
                               }});

constexpr Elementwise kErfInv = elementwise<formula::ErfInv>(
    {kOut, [](Operand d, const Point& at) {
       return d * (exp(square(at.out)) * (0.5 / std::numbers::inv_sqrtpi));
     }});

/// Derivative `order + 1` of lgamma.
Tensor polygamma(const Tensor& x, Operand order);

constexpr Elementwise kLgamma = elementwise<formula::Lgamma>(
    {kX, [](Operand d, const Point& at) { return d * polygamma(at.x, 0); }});

constexpr Elementwise kPolygamma = elementwise<formula::Polygamma>(
    {kX | kY, [](Operand d, const Point& at) { return d * polygamma(at.x, at.y + 1); }});

Tensor polygamma(const Tensor& x, Operand order) { return compute(kPolygamma, x, order); }

}  // namespace

PrimitiveList math_primitives() {
  return list_primitives<kExp, kExpm1, kLog, kLog1p, kLog2, kLog10, kLogAddExp, kSqrt, kHypot,
                         kHypotSlope, kErf, kErfInv, kLgamma, kPolygamma>();
}

}  // namespace detail

using namespace detail;

Tensor exp(Operand x) { return compute(kExp, x); }
Tensor expm1(Operand x) { return compute(kExpm1, x); }
Tensor log(Operand x) { return compute(kLog, x); }
Tensor log1p(Operand x) { return compute(kLog1p, x); }
Tensor log2(Operand x) { return compute(kLog2, x); }
Tensor log10(Operand x) { return compute(kLog10, x); }
Tensor logaddexp(Operand x, Operand y) { return compute(kLogAddExp, x, y); }
Tensor sqrt(Operand x) { return compute(kSqrt, x); }
Tensor hypot(Operand x, Operand y) { return compute(kHypot, x, y); }
Tensor erf(Operand x) { return compute(kErf, x); }
Tensor erfinv(Operand x) { return compute(kErfInv, x); }
Tensor lgamma(Operand x) { return compute(kLgamma, x); }

}  // namespace tendril
