// The distributions whose draws are made of gamma variables.

#include "ops/stats/parameters.hpp"

namespace tendril::stats {

using namespace tendril::detail;

namespace {

Tensor student_log_density(const Tensor& df, const Tensor& t) {
  return -betaln(df / 2, 0.5) - log(df) / 2 - (df + 1) / 2 * log1p(square(t) / df);
}

auto parameters(const Gamma& d, Operand at = 0) {
  const auto is_valid = [](const auto& given) {
    const auto& [k, r, x] = given;
    return is_positive(k) & is_positive(r);
  };
  return Parameters<2>("stats::Gamma", {d.shape, d.rate, at}, is_valid, float64);
}

auto parameters(const Beta& d, Operand at = 0) {
  const auto is_valid = [](const auto& given) {
    const auto& [u, v, x] = given;
    return is_positive(u) & is_positive(v);
  };
  return Parameters<2>("stats::Beta", {d.a, d.b, at}, is_valid, float64);
}

auto parameters(const StudentT& d, Operand at = 0) {
  const auto is_valid = [](const auto& given) {
    const auto& [v, m, s, x] = given;
    return is_positive(v) & isfinite(m) & is_positive(s);
  };
  return Parameters<3>("stats::StudentT", {d.df, d.location, d.scale, at}, is_valid, float64);
}

}  // namespace

Tensor Gamma::log_prob(Operand at) const {
  const auto p = parameters(*this, at);
  const auto& [k, r, x] = *p;
  const auto large = [&] { return log_gamma_weight(k, r * x) - log(x); };
  return p.log_prob((x >= 0) & isfinite(x),
                    where_rarely((k > kLargeParameter) & (x > 0), large,
                                 k * log(r) + xlogy(k - 1, x) - r * x - lgamma(k)));
}

Tensor Gamma::cdf(Operand at) const {
  const auto p = parameters(*this, at);
  const auto& [k, r, x] = *p;
  return p.cdf(where(x > 0, gammainc(k, r * x), 0));
}

Tensor Gamma::sample(const Tensor& key, const Shape& size) const {
  const auto p = parameters(*this);
  const auto& [k, r, x] = *p;
  return p.inner_draws(exp(log_gamma_draws(key, p.shape(size), k)) / r, false);
}

Tensor Gamma::mean() const {
  const auto p = parameters(*this);
  const auto& [k, r, x] = *p;
  return p.result(k / r);
}

Tensor Gamma::variance() const {
  const auto p = parameters(*this);
  const auto& [k, r, x] = *p;
  return p.result(k / r / r);
}

Tensor Beta::log_prob(Operand at) const {
  const auto p = parameters(*this, at);
  const auto& [u, v, x] = *p;
  const auto large = [&] { return log_beta_weight(u, v, x) - log(x * (1 - x)); };
  return p.log_prob(is_probability(x),
                    where_rarely((u + v > kLargeParameter) & (x * (1 - x) > 0), large,
                                 xlogy(u - 1, x) + xlog1py(v - 1, -x) - betaln(u, v)));
}

Tensor Beta::cdf(Operand at) const {
  const auto p = parameters(*this, at);
  const auto& [u, v, x] = *p;
  return p.cdf(where(is_probability(x), betainc(u, v, x), x > 1));
}

Tensor Beta::sample(const Tensor& key, const Shape& size) const {
  const auto p = parameters(*this);
  const auto& [u, v, x] = *p;
  const auto [first, second] = random::split<2>(key);
  return p.inner_draws(
      sigmoid(log_gamma_draws(first, p.shape(size), u) - log_gamma_draws(second, p.shape(size), v)),
      true);
}

Tensor Beta::mean() const {
  const auto p = parameters(*this);
  const auto& [u, v, x] = *p;
  return p.result(u / (u + v));
}

Tensor Beta::variance() const {
  const auto p = parameters(*this);
  const auto& [u, v, x] = *p;
  return p.result(u * v / square(u + v) / (u + v + 1));
}

Tensor StudentT::log_prob(Operand at) const {
  const auto p = parameters(*this, at);
  const auto& [v, m, s, x] = *p;
  return p.result(student_log_density(v, (x - m) / s) - log(s));
}

Tensor StudentT::cdf(Operand at) const {
  const auto p = parameters(*this, at);
  const auto& [v, m, s, x] = *p;
  const Tensor t = (x - m) / s;
  // Each form keeps the digits that the others would lose, and the last has a slope at 0.
  const Tensor tail = betainc(v / 2, 0.5, v / (v + square(t))) / 2;
  const Tensor middle = sign(t) * betainc(0.5, v / 2, square(t) / (v + square(t))) / 2;
  const Tensor centre =
      exp(student_log_density(v, zeros_like(v))) * t * (1 - (v + 1) / v * square(t) / 6);
  const Tensor found =
      where(abs(t) > 1, where(t < 0, tail, 1 - tail), 0.5 + where(abs(t) > 1e-5, middle, centre));
  return p.cdf(where(v > kLargestBetaParameters, ndtr(t), found));
}

Tensor StudentT::sample(const Tensor& key, const Shape& size) const {
  const auto p = parameters(*this);
  const auto& [v, m, s, x] = *p;
  const auto [first, second] = random::split<2>(key);
  return p.result(m + s * p.normal(first, size) *
                          exp((log(v / 2) - log_gamma_draws(second, p.shape(size), v / 2)) / 2));
}

Tensor StudentT::mean() const {
  const auto p = parameters(*this);
  const auto& [v, m, s, x] = *p;
  return p.result(where(v > 1, m, NAN));
}

Tensor StudentT::variance() const {
  const auto p = parameters(*this);
  const auto& [v, m, s, x] = *p;
  return p.result(where(v > 2, square(s) * v / (v - 2), where(v > 1, full_like(v, INFINITY), NAN)));
}

}  // namespace tendril::stats
