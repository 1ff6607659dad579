// Far out, the normal's distribution function rounds to 1 and its complement Q underflows. So this
// works with the hazard h = density / Q, which is near x there, and with the decay of Q from a:
//
//   D(t) = log Q(a) - log Q(a + t) = a t + t^2 / 2 + log(h(a + t) / h(a)),    D'(t) = h(a + t)

#include "ops/creation/normal_tail.hpp"

#include <cmath>
#include <utility>

#include <tendril/ops/elementwise.hpp>

namespace tendril::detail {
namespace {

/// Laplace's continued fraction, x + 1 / (x + 2 / (x + 3 / ...)).
Tensor hazard(const Tensor& x) {
  constexpr int kTerms = 20;
  // The rest changes slowly, so it nearly solves r = x + n / r.
  Tensor fraction = x / 2 + hypot(x / 2, std::sqrt(kTerms + 0.5));
  for (int term = kTerms; term > 0; --term) {
    fraction = x + term / std::move(fraction);
  }
  return fraction;
}

}  // namespace

Tensor normal_tail_quantile(const Tensor& share, const Tensor& start, const Tensor& end) {
  constexpr double kWidest = 40;
  constexpr int kNewtonSteps = 3;
  const Tensor first = hazard(start);
  const auto decay = [&](const Tensor& t, const Tensor& last) {
    return t * (start + t / 2) + log(last / first);
  };
  const Tensor width = minimum(end - start, kWidest);
  const Tensor wanted = -log1p(share * expm1(-decay(width, hazard(start + width))));

  // h' is near 1, so D(t) is near h(a) t + t^2 / 2.
  const Tensor linear = 2 * wanted / first;
  Tensor t = linear / (1 + sqrt(1 + linear / first));
  for (int step = 0; step < kNewtonSteps; ++step) {
    const Tensor slope = hazard(start + t);
    t = t - (decay(t, slope) - wanted) / slope;
  }
  return start + t;
}

}  // namespace tendril::detail
