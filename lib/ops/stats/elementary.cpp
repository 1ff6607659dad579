// The distributions whose draws are a function of one normal or uniform number.

#include "ops/stats/parameters.hpp"

namespace tendril::stats {

using namespace tendril::detail;

namespace {

Tensor normal_log_density(const Tensor& z) { return -0.5 * square(z) - std::log(2 * pi) / 2; }

auto parameters(const Normal& d, Operand at = 0) {
  const auto is_valid = [](const auto& given) {
    const auto& [m, s, x] = given;
    return isfinite(m) & is_positive(s);
  };
  return Parameters<2>("stats::Normal", {d.location, d.scale, at}, is_valid);
}

auto parameters(const LogNormal& d, Operand at = 0) {
  const auto is_valid = [](const auto& given) {
    const auto& [m, s, x] = given;
    return isfinite(m) & is_positive(s);
  };
  return Parameters<2>("stats::LogNormal", {d.location, d.scale, at}, is_valid);
}

auto parameters(const Uniform& d, Operand at = 0) {
  const auto is_valid = [](const auto& given) {
    const auto& [a, b, x] = given;
    return is_positive(b - a);
  };
  return Parameters<2>("stats::Uniform", {d.low, d.high, at}, is_valid);
}

auto parameters(const Exponential& d, Operand at = 0) {
  const auto is_valid = [](const auto& given) {
    const auto& [r, x] = given;
    return is_positive(r);
  };
  return Parameters<1>("stats::Exponential", {d.rate, at}, is_valid);
}

auto parameters(const Laplace& d, Operand at = 0) {
  const auto is_valid = [](const auto& given) {
    const auto& [m, s, x] = given;
    return isfinite(m) & is_positive(s);
  };
  return Parameters<2>("stats::Laplace", {d.location, d.scale, at}, is_valid);
}

auto parameters(const Cauchy& d, Operand at = 0) {
  const auto is_valid = [](const auto& given) {
    const auto& [m, s, x] = given;
    return isfinite(m) & is_positive(s);
  };
  return Parameters<2>("stats::Cauchy", {d.location, d.scale, at}, is_valid);
}

}  // namespace

Tensor Normal::log_prob(Operand at) const {
  const auto p = parameters(*this, at);
  const auto& [m, s, x] = *p;
  return p.result(normal_log_density((x - m) / s) - log(s));
}

Tensor Normal::cdf(Operand at) const {
  const auto p = parameters(*this, at);
  const auto& [m, s, x] = *p;
  return p.cdf(ndtr((x - m) / s));
}

Tensor Normal::sample(const Tensor& key, const Shape& size) const {
  const auto p = parameters(*this);
  const auto& [m, s, x] = *p;
  return p.result(m + s * p.normal(key, size));
}

Tensor Normal::mean() const {
  const auto p = parameters(*this);
  const auto& [m, s, x] = *p;
  return p.result(m);
}

Tensor Normal::variance() const {
  const auto p = parameters(*this);
  const auto& [m, s, x] = *p;
  return p.result(square(s));
}

Tensor LogNormal::log_prob(Operand at) const {
  const auto p = parameters(*this, at);
  const auto& [m, s, x] = *p;
  return p.log_prob(x > 0, normal_log_density((log(x) - m) / s) - log(s) - log(x));
}

Tensor LogNormal::cdf(Operand at) const {
  const auto p = parameters(*this, at);
  const auto& [m, s, x] = *p;
  return p.cdf(where(x > 0, ndtr((log(x) - m) / s), 0));
}

Tensor LogNormal::sample(const Tensor& key, const Shape& size) const {
  const auto p = parameters(*this);
  const auto& [m, s, x] = *p;
  return p.result(exp(m + s * p.normal(key, size)));
}

Tensor LogNormal::mean() const {
  const auto p = parameters(*this);
  const auto& [m, s, x] = *p;
  return p.result(exp(m + square(s) / 2));
}

Tensor LogNormal::variance() const {
  const auto p = parameters(*this);
  const auto& [m, s, x] = *p;
  return p.result(expm1(square(s)) * exp(2 * m + square(s)));
}

Tensor Uniform::log_prob(Operand at) const {
  const auto p = parameters(*this, at);
  const auto& [a, b, x] = *p;
  return p.log_prob((x >= a) & (x <= b), -log(b - a));
}

Tensor Uniform::cdf(Operand at) const {
  const auto p = parameters(*this, at);
  const auto& [a, b, x] = *p;
  return p.cdf(clip((x - a) / (b - a), 0, 1));
}

Tensor Uniform::sample(const Tensor& key, const Shape& size) const {
  const auto p = parameters(*this);
  const auto& [a, b, x] = *p;
  return p.result(minimum(a + (b - a) * p.unit(key, size).astype(a.dtype()), b));
}

Tensor Uniform::mean() const {
  const auto p = parameters(*this);
  const auto& [a, b, x] = *p;
  return p.result(a / 2 + b / 2);
}

Tensor Uniform::variance() const {
  const auto p = parameters(*this);
  const auto& [a, b, x] = *p;
  return p.result(square(b - a) / 12);
}

Tensor Exponential::log_prob(Operand at) const {
  const auto p = parameters(*this, at);
  const auto& [r, x] = *p;
  return p.log_prob(x >= 0, log(r) - r * x);
}

Tensor Exponential::cdf(Operand at) const {
  const auto p = parameters(*this, at);
  const auto& [r, x] = *p;
  return p.cdf(where(x >= 0, -expm1(-r * x), 0));
}

Tensor Exponential::sample(const Tensor& key, const Shape& size) const {
  const auto p = parameters(*this);
  const auto& [r, x] = *p;
  return p.result(-log(p.unit(key, size)).astype(r.dtype()) / r);
}

Tensor Exponential::mean() const {
  const auto p = parameters(*this);
  const auto& [r, x] = *p;
  return p.result(1 / r);
}

Tensor Exponential::variance() const {
  const auto p = parameters(*this);
  const auto& [r, x] = *p;
  return p.result(square(1 / r));
}

Tensor Laplace::log_prob(Operand at) const {
  const auto p = parameters(*this, at);
  const auto& [m, s, x] = *p;
  return p.result(-abs(x - m) / s - log(2 * s));
}

Tensor Laplace::cdf(Operand at) const {
  const auto p = parameters(*this, at);
  const auto& [m, s, x] = *p;
  return p.cdf(where(x < m, exp((x - m) / s) / 2, 1 - exp((m - x) / s) / 2));
}

Tensor Laplace::sample(const Tensor& key, const Shape& size) const {
  const auto p = parameters(*this);
  const auto& [m, s, x] = *p;
  const Tensor u = 2 * p.unit(key, size) - 1;
  return p.result(m - s * (sign(u) * log1p(-abs(u))).astype(s.dtype()));
}

Tensor Laplace::mean() const {
  const auto p = parameters(*this);
  const auto& [m, s, x] = *p;
  return p.result(m);
}

Tensor Laplace::variance() const {
  const auto p = parameters(*this);
  const auto& [m, s, x] = *p;
  return p.result(2 * square(s));
}

Tensor Cauchy::log_prob(Operand at) const {
  const auto p = parameters(*this, at);
  const auto& [m, s, x] = *p;
  return p.result(log(s / pi) - 2 * log(hypot(x - m, s)));
}

Tensor Cauchy::cdf(Operand at) const {
  const auto p = parameters(*this, at);
  const auto& [m, s, x] = *p;
  return p.cdf(atan2(s, m - x) / pi);
}

Tensor Cauchy::sample(const Tensor& key, const Shape& size) const {
  const auto p = parameters(*this);
  const auto& [m, s, x] = *p;
  return p.result(m + s * tan(pi * (p.unit(key, size) - 0.5)).astype(s.dtype()));
}

Tensor Cauchy::mean() const {
  const auto p = parameters(*this);
  const auto& [m, s, x] = *p;
  return p.result(m * NAN);
}

Tensor Cauchy::variance() const {
  const auto p = parameters(*this);
  const auto& [m, s, x] = *p;
  return p.result(s * NAN);
}

}  // namespace tendril::stats
