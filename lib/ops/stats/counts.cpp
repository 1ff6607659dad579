// The distributions of counts.

#include "ops/stats/parameters.hpp"

namespace tendril::stats {

using namespace tendril::detail;

namespace {

auto parameters(const Bernoulli& d, Operand at = 0) {
  const auto is_valid = [](const auto& given) {
    const auto& [q, x] = given;
    return is_probability(q);
  };
  return Parameters<1>("stats::Bernoulli", {d.probability, at}, is_valid);
}

auto parameters(const Binomial& d, Operand at = 0) {
  const auto is_valid = [](const auto& given) {
    const auto& [n, q, x] = given;
    return is_count(n) & is_probability(q);
  };
  return Parameters<2>("stats::Binomial", {d.count, d.probability, at}, is_valid, float64);
}

auto parameters(const Poisson& d, Operand at = 0) {
  const auto is_valid = [](const auto& given) {
    const auto& [r, x] = given;
    return (r >= 0) & isfinite(r);
  };
  return Parameters<1>("stats::Poisson", {d.rate, at}, is_valid, float64);
}

}  // namespace

Tensor Bernoulli::log_prob(Operand at) const {
  const auto p = parameters(*this, at);
  const auto& [q, x] = *p;
  return p.log_prob((x == 0) | (x == 1), where(x == 1, log(q), log1p(-q)));
}

Tensor Bernoulli::cdf(Operand at) const {
  const auto p = parameters(*this, at);
  const auto& [q, x] = *p;
  return p.cdf(where(x < 0, 0, where(x < 1, 1 - q, 1)));
}

Tensor Bernoulli::sample(const Tensor& key, const Shape& size) const {
  const auto p = parameters(*this);
  const auto& [q, x] = *p;
  return p.result((p.unit(key, size) < q.astype(float64)).astype(q.dtype()));
}

Tensor Bernoulli::mean() const {
  const auto p = parameters(*this);
  const auto& [q, x] = *p;
  return p.result(q);
}

Tensor Bernoulli::variance() const {
  const auto p = parameters(*this);
  const auto& [q, x] = *p;
  return p.result(q * (1 - q));
}

Tensor Binomial::log_prob(Operand at) const {
  const auto p = parameters(*this, at);
  const auto& [n, q, x] = *p;
  const auto large = [&] {
    return log_beta_weight(x + 1, n - x + 1, q) - log(q * (1 - q) * (n + 1));
  };
  return p.log_prob(
      is_count(x) & (x <= n),
      where_rarely((n > kLargeParameter) & (q * (1 - q) > 0), large,
                   xlogy(x, q) + xlog1py(n - x, -q) - log1p(n) - betaln(x + 1, n - x + 1)));
}

Tensor Binomial::cdf(Operand at) const {
  const auto p = parameters(*this, at);
  const auto& [n, q, x] = *p;
  return p.cdf(where(x < 0, 0, where(x >= n, 1, betainc(n - floor(x), floor(x) + 1, 1 - q))));
}

Tensor Binomial::sample(const Tensor& key, const Shape& size) const {
  const auto p = parameters(*this);
  const auto& [n, q, x] = *p;
  return p.result(binomial_draws(key, p.shape(size), where(is_count(n), n, 0), q));
}

Tensor Binomial::mean() const {
  const auto p = parameters(*this);
  const auto& [n, q, x] = *p;
  return p.result(n * q);
}

Tensor Binomial::variance() const {
  const auto p = parameters(*this);
  const auto& [n, q, x] = *p;
  return p.result(n * q * (1 - q));
}

Tensor Poisson::log_prob(Operand at) const {
  const auto p = parameters(*this, at);
  const auto& [r, x] = *p;
  const auto large = [&] { return log_gamma_weight(x + 1, r) - log(r); };
  return p.log_prob(is_count(x),
                    where_rarely(r > kLargeParameter, large, xlogy(x, r) - r - lgamma(x + 1)));
}

Tensor Poisson::cdf(Operand at) const {
  const auto p = parameters(*this, at);
  const auto& [r, x] = *p;
  return p.cdf(where(x < 0, 0, gammaincc(floor(x) + 1, r)));
}

Tensor Poisson::sample(const Tensor& key, const Shape& size) const {
  const auto p = parameters(*this);
  const auto& [r, x] = *p;
  return p.result(poisson_draws(key, p.shape(size), r));
}

Tensor Poisson::mean() const {
  const auto p = parameters(*this);
  const auto& [r, x] = *p;
  return p.result(r);
}

Tensor Poisson::variance() const {
  const auto p = parameters(*this);
  const auto& [r, x] = *p;
  return p.result(r);
}

}  // namespace tendril::stats
