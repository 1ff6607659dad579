// The beta function, and the incomplete gamma and beta functions. They are computed in float64.

#include "ops/special/gamma.hpp"

#include <numbers>

#include "ops/rare_cases.hpp"
#include "ops/special/floating.hpp"
#include "ops/special/fractions.hpp"

namespace tendril {
namespace detail {
namespace {

constexpr double kStirlingStart = 12;

/// lgamma(x) - (x - 1/2) log x + x - log(2 pi) / 2 - 1 / (12 x), from kStirlingStart on.
Tensor stirling_rest(const Tensor& x) {
  const Tensor inverse = 1 / x;
  const Tensor squared = square(inverse);
  return inverse * squared *
         horner(squared, {-1. / 360, 1. / 1260, -1. / 1680, 1. / 1188, -691. / 360360});
}

Tensor log_beta(const Tensor& a, const Tensor& b) {
  const Tensor is_ordered = a < b;
  const Tensor low = where(is_ordered, a, b);
  const Tensor high = where(is_ordered, b, a);
  const Tensor total = a + b;
  // lgamma(high) - lgamma(total), with the large terms of Stirling's formula cancelled.
  const Tensor ratio = low / high;
  const Tensor large = stirling_rest(high) - stirling_rest(total) + ratio / (12 * total) -
                       (high - 0.5) * log1p(ratio) + low * (1 - log(total));
  const Tensor is_large = (high >= kStirlingStart) & (total >= kStirlingStart);
  return where((high == INFINITY) & (low > 0), -INFINITY,
               lgamma(low) + where(is_large, large, lgamma(high) - lgamma(total)));
}

Tensor incomplete_gamma(std::string_view op, Operand shape, Operand limit, bool is_lower) {
  const auto operands = floating_operands<2>(op, {shape, limit}, float64);
  const auto& [a, x] = operands.tensors;
  const Tensor is_valid = (a > 0) & (x >= 0) & isfinite(a);
  const Tensor inner_a = where(is_valid, a, 1);
  const Tensor inner_x = where(is_valid & isfinite(x), x, 0);
  // Only a power has the right derivatives at 0.
  const auto edge = [&] { return pow(inner_x, inner_a) * exp(-inner_x - lgamma(inner_a)); };
  const Tensor is_edge = inner_x == 0;
  const Tensor weight =
      where_rarely(is_edge, edge, exp(log_gamma_weight(inner_a, where(is_edge, 1, inner_x))));
  const Tensor part = weight * gamma_fraction(inner_a, inner_x);
  return operands.narrowed(
      nan_unless(is_valid, where(takes_lower_gamma(a, x) == is_lower, part, 1 - part)));
}

}  // namespace

Tensor log_gamma_weight(const Tensor& a, const Tensor& x) {
  const Tensor excess = (x - a) / a;
  const Tensor log_ratio = where(excess > -0.5, log1p(excess), log(x / a));
  const Tensor large = a * (log_ratio - excess) + 0.5 * log(a / (2 * std::numbers::pi)) -
                       1 / (12 * a) - stirling_rest(a);
  return where(a >= kStirlingStart, large, a * log(x) - x - lgamma(a));
}

Tensor log_beta_weight(const Tensor& a, const Tensor& b, const Tensor& x) {
  const Tensor total = a + b;
  const auto large = [&] {
    return log_gamma_weight(a, total * x) + log_gamma_weight(b, total * (1 - x)) -
           log_gamma_weight(total, total);
  };
  return where_rarely(total > kLargeParameter, large, a * log(x) + b * log1p(-x) - log_beta(a, b));
}

}  // namespace detail

using namespace detail;

Tensor betaln(Operand a, Operand b) {
  const auto operands = floating_operands<2>("betaln", {a, b}, float64);
  const auto& given = operands.tensors;
  return operands.narrowed(log_beta(given[0], given[1]));
}

Tensor gammainc(Operand a, Operand x) { return incomplete_gamma("gammainc", a, x, true); }
Tensor gammaincc(Operand a, Operand x) { return incomplete_gamma("gammaincc", a, x, false); }

Tensor betainc(Operand a, Operand b, Operand x) {
  const auto operands = floating_operands<3>("betainc", {a, b, x}, float64);
  const auto& given = operands.tensors;
  const Tensor is_valid = (given[0] > 0) & (given[1] > 0) &
                          (given[0] + given[1] <= kLargestBetaParameters) & (given[2] >= 0) &
                          (given[2] <= 1);
  const Tensor p = where(is_valid, given[0], 1);
  const Tensor q = where(is_valid, given[1], 1);
  const Tensor t = where(is_valid, given[2], 0);
  // I(p, q, t) = 1 - I(q, p, 1 - t), and the fraction is quick for one of the two.
  const Tensor is_direct = t < (p + 1) / (p + q + 2);
  const Tensor first = where(is_direct, p, q);
  const Tensor second = where(is_direct, q, p);
  const Tensor reach = where(is_direct, t, 1 - t);
  const Tensor is_edge = reach == 0;
  const auto edge = [&] {
    return pow(reach, first) * exp(second * log1p(-reach) - log_beta(p, q));
  };
  const Tensor weight =
      where_rarely(is_edge, edge, exp(log_beta_weight(p, q, where(is_edge, 0.5, t))));
  const Tensor part = weight * beta_fraction(first, second, reach);
  return operands.narrowed(nan_unless(is_valid, where(is_direct, part, 1 - part)));
}

}  // namespace tendril
