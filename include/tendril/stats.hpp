#pragma once

#include <tendril/core.hpp>

/// Probability distributions. Each is a plain struct of tensors, and so a tree. Its parameters
/// broadcast together, and with the argument of `log_prob` or `cdf`. `sample` puts the axes `size`
/// in front of theirs. Outside the support `log_prob` is -inf. An invalid parameter makes each
/// result NaN. Continuous draws have derivatives by the parameters. Counts are drawn as floating
/// numbers.
namespace tendril::stats {

/// `scale` is the standard deviation.
struct Normal {
  Tensor log_prob(Operand at) const;
  Tensor cdf(Operand at) const;
  Tensor sample(const Tensor& key, const Shape& size = {}) const;
  Tensor mean() const;
  Tensor variance() const;

  Tensor location, scale;
};

/// The exponential of that.
struct LogNormal {
  Tensor log_prob(Operand at) const;
  Tensor cdf(Operand at) const;
  Tensor sample(const Tensor& key, const Shape& size = {}) const;
  Tensor mean() const;
  Tensor variance() const;

  Tensor location, scale;
};

/// From `low` to `high`, which must be larger.
struct Uniform {
  Tensor log_prob(Operand at) const;
  Tensor cdf(Operand at) const;
  Tensor sample(const Tensor& key, const Shape& size = {}) const;
  Tensor mean() const;
  Tensor variance() const;

  Tensor low, high;
};

/// Its mean is `1 / rate`.
struct Exponential {
  Tensor log_prob(Operand at) const;
  Tensor cdf(Operand at) const;
  Tensor sample(const Tensor& key, const Shape& size = {}) const;
  Tensor mean() const;
  Tensor variance() const;

  Tensor rate;
};

/// Its density falls as `exp(-abs(x - location) / scale)`.
struct Laplace {
  Tensor log_prob(Operand at) const;
  Tensor cdf(Operand at) const;
  Tensor sample(const Tensor& key, const Shape& size = {}) const;
  Tensor mean() const;
  Tensor variance() const;

  Tensor location, scale;
};

/// It has no moments, so they are NaN.
struct Cauchy {
  Tensor log_prob(Operand at) const;
  Tensor cdf(Operand at) const;
  Tensor sample(const Tensor& key, const Shape& size = {}) const;
  Tensor mean() const;
  Tensor variance() const;

  Tensor location, scale;
};

/// `df` is the number of degrees of freedom, and must be finite.
struct StudentT {
  Tensor log_prob(Operand at) const;
  Tensor cdf(Operand at) const;
  Tensor sample(const Tensor& key, const Shape& size = {}) const;
  Tensor mean() const;
  Tensor variance() const;

  Tensor df, location, scale;
};

/// Its mean is `shape / rate`.
struct Gamma {
  Tensor log_prob(Operand at) const;
  Tensor cdf(Operand at) const;
  Tensor sample(const Tensor& key, const Shape& size = {}) const;
  Tensor mean() const;
  Tensor variance() const;

  Tensor shape, rate;
};

/// Its mean is `a / (a + b)`.
struct Beta {
  Tensor log_prob(Operand at) const;
  Tensor cdf(Operand at) const;
  Tensor sample(const Tensor& key, const Shape& size = {}) const;
  Tensor mean() const;
  Tensor variance() const;

  Tensor a, b;
};

/// 1 with the `probability`, and otherwise 0.
struct Bernoulli {
  Tensor log_prob(Operand at) const;
  Tensor cdf(Operand at) const;
  Tensor sample(const Tensor& key, const Shape& size = {}) const;
  Tensor mean() const;
  Tensor variance() const;

  Tensor probability;
};

/// The sum of `count` of those.
struct Binomial {
  Tensor log_prob(Operand at) const;
  Tensor cdf(Operand at) const;
  Tensor sample(const Tensor& key, const Shape& size = {}) const;
  Tensor mean() const;
  Tensor variance() const;

  Tensor count, probability;
};

/// Its mean is `rate`.
struct Poisson {
  Tensor log_prob(Operand at) const;
  Tensor cdf(Operand at) const;
  Tensor sample(const Tensor& key, const Shape& size = {}) const;
  Tensor mean() const;
  Tensor variance() const;

  Tensor rate;
};

/// The position along the last axis, with the probabilities `softmax(logits)`. Its draws are int64,
/// so there invalid logits are an IndexError.
struct Categorical {
  Tensor log_prob(Operand at) const;
  Tensor cdf(Operand at) const;
  Tensor sample(const Tensor& key, const Shape& size = {}) const;
  Tensor mean() const;
  Tensor variance() const;

  Tensor logits;
};

/// Vectors [..., n], with a positive definite `covariance` [..., n, n]. `variance` is its diagonal.
struct MultivariateNormal {
  Tensor log_prob(const Tensor& x) const;
  Tensor sample(const Tensor& key, const Shape& size = {}) const;
  Tensor mean() const;
  Tensor variance() const;

  Tensor location, covariance;
};

/// Vectors [..., n] that are not negative and sum to 1.
struct Dirichlet {
  Tensor log_prob(const Tensor& x) const;
  Tensor sample(const Tensor& key, const Shape& size = {}) const;
  Tensor mean() const;
  Tensor variance() const;

  Tensor concentration;
};

}  // namespace tendril::stats
