#include "gauss_newton.hpp"

#include <algorithm>

#include <tendril/solve/linear.hpp>

#include "tolerance.hpp"

namespace tendril::solve::detail {
namespace {

using linalg::vector_norm;

/// Up to here a factorisation is written out in plain ops, which jit compiles and export_c takes.
constexpr std::int64_t kMostWrittenOut = 16;

Tensor or_one(const Tensor& x) { return where(x > 0, x, 1); }

}  // namespace

Tensor transposed_jacobian(const VectorFunction& residuals, const Tensor& x,
                           std::int64_t residual_count) {
  return transpose(residual_count < x.size() ? jacrev(residuals)(x) : jacfwd(residuals)(x));
}

Tensor triangle_of(Tensor columns, std::int64_t count) {
  const std::int64_t width = columns.shape()[0];
  if (width > kMostWrittenOut) {
    const Tensor padding =
        zeros({width, std::max<std::int64_t>(count - columns.shape()[1], 0)}, columns.dtype());
    return linalg::qr(transpose(concat({columns, padding}, 1))).r[slice(0, count)];
  }
  // Modified Gram-Schmidt, whose R is as accurate as Householder's.
  std::vector<Tensor> rows;
  for (std::int64_t k = 0; k < count; ++k) {
    const Tensor products = matmul(columns, columns[0]);
    const Tensor pivot = or_one(products[0]);
    rows.push_back(concat({zeros({k}, columns.dtype()), products / sqrt(pivot)}));
    columns = columns[slice(1, none)] - outer(products[slice(1, none)] / pivot, columns[0]);
  }
  return stack(rows);
}

LinearModel dense_model(const Expansion& at) {
  const std::int64_t n = at.x.size();
  const Tensor columns = transposed_jacobian(at.residuals, at.x, at.r.size());
  const Tensor norms = vector_norm(columns, 1);
  const Tensor scale = maximum(at.scale, norms);
  // In these units no column is longer than 1, and neither is r.
  const Tensor unit = or_one(vector_norm(at.r));
  const Tensor r = at.r / unit;
  const Tensor factors = at.box.where_free(1 / or_one(scale), at.x, -matmul(columns, r));
  const Tensor triangle =
      triangle_of(concat({columns * expand_dims(factors, 1), expand_dims(r, 0)}), n);
  const auto damped = [=](const Tensor& damping) {
    const Tensor both =
        triangle_of(concat({transpose(triangle), sqrt(damping) * eye(n + 1, n, r.dtype())}, 1), n);
    const Tensor upper = both(slice(), slice(0, n));
    const auto step_from = [=](const Tensor& projected) {
      return -factors * linalg::solve_triangular(upper, projected, {.lower = false});
    };
    const auto for_other = [=](const Tensor& other) {
      return step_from(linalg::solve_triangular(transpose(upper), factors * matmul(columns, other),
                                                {.lower = true}));
    };
    return DampedStep{unit * step_from(both(slice(), n)), for_other};
  };
  return {scale, all_finite(norms), [=](const Tensor& step) { return matmul(step, columns); },
          damped};
}

LinearModel matrix_free_model(const Expansion& at) {
  const VectorFunction forward = linearize(at.residuals, at.x).second;
  const VectorFunction backward = vjp(at.residuals, at.x).second;
  // Products with arbitrary vectors estimate the norms of the columns.
  constexpr int kEstimates = 8;
  std::vector<Tensor> estimates(kEstimates);
  for (int i = 0; i < kEstimates; ++i) {
    estimates[i] = backward(arbitrary_like(at.r, 7919 * i));
  }
  const Tensor norms = vector_norm(stack(estimates), 0) / 2;
  const Tensor scale = maximum(at.scale, norms);
  const Tensor factors = at.box.where_free(1 / or_one(scale), at.x, -backward(at.r));
  const auto damped = [=, r = at.r](const Tensor& damping) {
    const auto normal = [=](const Tensor& v) {
      return factors * backward(forward(factors * v)) + damping * v;
    };
    // Any number of iterations gives a step downhill.
    const auto step_for = [=](const Tensor& residuals) {
      return -factors * solve_linear(Krylov::cg, normal, factors * backward(residuals), {},
                                     {.rtol = 1e-3, .on_failure = report})
                            .x;
    };
    return DampedStep{step_for(r), step_for};
  };
  return {scale, all_finite(norms), forward, damped};
}

}  // namespace tendril::solve::detail
