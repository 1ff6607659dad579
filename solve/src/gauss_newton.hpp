#pragma once

#include <functional>

#include "stationary.hpp"

namespace tendril::solve::detail {

/// The step that minimises |r + J step|² + damping |D step|².
struct DampedStep {
  Tensor step;
  /// The same with other residuals in place of r, to fewer digits.
  VectorFunction for_other;
};

/// The residuals as a linear function of a step: r + J step. Elements that a bound holds stay put.
struct LinearModel {
  /// The diagonal of D: the norms of the columns of J, or the least scales if those are larger.
  Tensor scale;
  Tensor is_finite;
  /// The product with J.
  VectorFunction change_of;
  std::function<DampedStep(const Tensor& damping)> damped;
};

/// Where a model is made, and the least `scale` that it may have.
struct Expansion {
  const VectorFunction& residuals;
  const Box& box;
  Tensor x;
  Tensor r;
  Tensor scale;
};

/// By a QR factorisation of J.
LinearModel dense_model(const Expansion& at);

/// By conjugate gradients, with products of J alone.
LinearModel matrix_free_model(const Expansion& at);

/// J with its columns as rows.
Tensor transposed_jacobian(const VectorFunction& residuals, const Tensor& x,
                           std::int64_t residual_count);

/// The first `count` rows of R, where QR is the matrix whose columns are the rows of `columns`.
Tensor triangle_of(Tensor columns, std::int64_t count);

}  // namespace tendril::solve::detail
