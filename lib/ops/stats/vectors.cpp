// The distributions whose parameters have an axis of their own.

#include <tendril/ops/validation.hpp>

#include "core/evaluate.hpp"
#include "ops/creation/creation.hpp"
#include "ops/linalg/matrices.hpp"
#include "ops/stats/parameters.hpp"

namespace tendril::stats {

using namespace tendril::detail;

namespace {

/// Throws ShapeError unless both end with one axis of the same size, which is not empty.
void require_alike(std::string_view op, const Tensor& parameter, const Tensor& other) {
  const Sizes own = checked_sizes(op, parameter);
  const Sizes given = checked_sizes(op, other);
  if (is_complex(tendril::result_type(parameter.dtype(), other.dtype()))) {
    throw_complex(op);
  }
  if (own.empty() || given.empty() || own.back() != given.back() || own.back() == 0) {
    fail<ShapeError>(op, ": shapes ", Shape(own), " and ", Shape(given),
                     " must end with an axis of one size, above 0");
  }
}

Tensor log_probabilities(const Categorical& d) {
  require_alike("stats::Categorical", d.logits, d.logits);
  return nan_unless(isfinite(max(d.logits, -1, keepdims)), log_softmax(d.logits));
}

Tensor classes(const Categorical& d) { return iota(d.logits.shape()[-1], d.logits.device()); }

/// The Cholesky factor, which is NaN unless both parameters are valid.
Tensor factor_of(const MultivariateNormal& d) {
  require_alike("stats::MultivariateNormal", d.location, d.covariance);
  return nan_unless(per_matrix(all(isfinite(d.location), -1)), linalg::cholesky(d.covariance));
}

/// In float64, with NaN throughout a vector that is invalid.
Tensor concentration_of(const Dirichlet& d) {
  require_alike("stats::Dirichlet", d.concentration, d.concentration);
  return nan_unless(all(is_positive(d.concentration), -1, keepdims),
                    d.concentration.astype(float64));
}

}  // namespace

Tensor Categorical::log_prob(Operand at) const {
  const Tensor table = log_probabilities(*this);
  const Tensor x = as_tensor("stats::Categorical", at, float64, logits.device());
  const Tensor total = sum(exp(table), -1);
  const auto [value, mass] = broadcast_arrays(x, total);
  const Tensor is_class = is_count(value) & (value < table.shape()[-1]);
  const Tensor rows = broadcast_to(table, joined({value.shape(), Shape{table.shape()[-1]}}));
  const Tensor found =
      squeeze(take_along_axis(rows, expand_dims(where(is_class, value, 0).astype(int64), -1)), -1);
  return nan_unless(~isnan(mass) & ~isnan(value), where(is_class, found, -INFINITY));
}

Tensor Categorical::cdf(Operand at) const {
  const Tensor shares = exp(log_probabilities(*this));
  const Tensor x = as_tensor("stats::Categorical", at, float64, logits.device());
  return nan_unless(~isnan(x), sum(shares * (classes(*this) <= expand_dims(x, -1)), -1));
}

Tensor Categorical::sample(const Tensor& key, const Shape& size) const {
  const Tensor table = log_probabilities(*this);
  const Shape shape = joined({size, backend::sizes(table).first(table.ndim() - 1)});
  return random::categorical(key, validated(table, isnan(table), "Categorical: invalid logits"), -1,
                             shape);
}

Tensor Categorical::mean() const { return sum(exp(log_probabilities(*this)) * classes(*this), -1); }

Tensor Categorical::variance() const {
  return sum(exp(log_probabilities(*this)) * square(classes(*this) - expand_dims(mean(), -1)), -1);
}

Tensor MultivariateNormal::log_prob(const Tensor& x) const {
  const Tensor factor = factor_of(*this);
  require_alike("stats::MultivariateNormal", location, x);
  const Tensor white = linalg::solve_triangular(factor, by_row(x - location), {.lower = true});
  const Tensor distance =
      where(any(isinf(x), -1) & ~any(isnan(x), -1), INFINITY, sum(square(white), {-2, -1}));
  return -distance / 2 - sum(log(linalg::diagonal(factor)) + std::log(2 * pi) / 2, -1);
}

Tensor MultivariateNormal::sample(const Tensor& key, const Shape& size) const {
  const Tensor factor = factor_of(*this);
  const Tensor centre = mean();
  const Tensor white =
      random::normal(key.to(factor.device()), joined({size, centre.shape()}), centre.dtype());
  return centre + squeeze(matmul(factor, by_row(white)), -1);
}

Tensor MultivariateNormal::mean() const {
  return location + 0 * linalg::diagonal(factor_of(*this));
}

Tensor MultivariateNormal::variance() const { return sum(square(factor_of(*this)), -1); }

Tensor Dirichlet::log_prob(const Tensor& x) const {
  const Tensor a = concentration_of(*this);
  require_alike("stats::Dirichlet", a, x);
  const Tensor shares = x.astype(float64);
  // The sum may be off by what float32, or the argument's own dtype, would round.
  const double slack = std::max(1e-5, 4 * finfo(floating_dtype(x.dtype())).eps);
  const Tensor is_outside = any(shares < 0, -1) | (abs(sum(shares, -1) - 1) > slack);
  const Tensor found = where(is_outside, -INFINITY, sum(xlogy(a - 1, shares), -1)) +
                       lgamma(sum(a, -1)) - sum(lgamma(a), -1);
  return found.astype(floating_dtype(tendril::result_type(concentration.dtype(), x.dtype())));
}

Tensor Dirichlet::sample(const Tensor& key, const Shape& size) const {
  const Tensor a = concentration_of(*this);
  const Tensor shares = as_result_of(
      concentration, tendril::softmax(log_gamma_draws(key, joined({size, a.shape()}), a)));
  return maximum(shares, finfo(shares).smallest_normal);
}

Tensor Dirichlet::mean() const {
  const Tensor a = concentration_of(*this);
  return as_result_of(concentration, a / sum(a, -1, keepdims));
}

Tensor Dirichlet::variance() const {
  const Tensor a = concentration_of(*this);
  const Tensor total = sum(a, -1, keepdims);
  return as_result_of(concentration, a * (total - a) / square(total) / (total + 1));
}

}  // namespace tendril::stats
