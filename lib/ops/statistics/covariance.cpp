#include <cmath>

#include "ops/linalg/matrices.hpp"

namespace tendril {

using namespace detail;

namespace {

Tensor as_rows(std::string_view op, const Tensor& x, const CovarianceOptions& options) {
  const std::size_t rank = checked_sizes(op, x).size();
  if (rank != 1 && rank != 2) {
    fail<ShapeError>(op, ": shape ", x.shape(),
                     " is neither a vector nor a matrix; use vmap for a batch");
  }
  return rank == 1 ? expand_dims(x, 0) : options.rowvar ? x : transposed(x);
}

Tensor as_rows(std::string_view op, const Tensor& x, const Tensor& y,
               const CovarianceOptions& options) {
  return concat({as_rows(op, x, options), as_rows(op, y, options)});
}

Tensor centred(std::string_view op, const Tensor& rows) {
  const Tensor wide = promoted(
      op, rows, is_integer(rows.dtype()) ? float64 : working_dtype(inexact_dtype(rows.dtype())));
  return wide - mean(wide, 1, keepdims);
}

Tensor covariances(const Tensor& rows, double correction) {
  const Tensor deviations = centred("cov", rows);
  const double freedom = static_cast<double>(rows.shape()[1]) - correction;
  const Tensor scaled = deviations / (freedom > 0 ? freedom : std::nan(""));
  return squeeze(matmul(scaled, adjoint(deviations))).astype(inexact_dtype(rows.dtype()));
}

Tensor correlations(const Tensor& rows) {
  const Tensor deviations = centred("corrcoef", rows);
  const Tensor directions = deviations / linalg::vector_norm(deviations, 1, keepdims);
  const Tensor cosines =
      squeeze(matmul(directions, adjoint(directions))).astype(inexact_dtype(rows.dtype()));
  return is_complex(cosines.dtype()) ? cosines : clip(cosines, -1, 1);
}

}  // namespace

Tensor cov(const Tensor& x, const CovarianceOptions& options) {
  return covariances(as_rows("cov", x, options), options.correction);
}

Tensor cov(const Tensor& x, const Tensor& y, const CovarianceOptions& options) {
  return covariances(as_rows("cov", x, y, options), options.correction);
}

Tensor corrcoef(const Tensor& x, const CovarianceOptions& options) {
  return correlations(as_rows("corrcoef", x, options));
}

Tensor corrcoef(const Tensor& x, const Tensor& y, const CovarianceOptions& options) {
  return correlations(as_rows("corrcoef", x, y, options));
}

}  // namespace tendril
