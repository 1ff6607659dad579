// The pseudoinverse, and least squares.

#include <cmath>

#include "ops/linalg/matrices.hpp"

namespace tendril {
namespace detail {
namespace {

void pinv_definition(const Call& call, std::span<Tensor> outputs) {
  const auto [u, s, vh] = linalg::svd(call[0], {.full_matrices = false});
  const Tensor scales = where(is_significant(s, call[1]), reciprocal(by_column(s)), 0);
  outputs[0] = matmul(adjoint(vh) * scales, adjoint(u));
}

// Golub and Pereyra's derivative at constant rank. Unlike that of the singular vectors, it holds
// where singular values repeat or vanish. The products are grouped so that none is m by m.

void pinv_jvp(Forward& rule) {
  if (!rule.tangent(0).defined()) {
    return;
  }
  const Tensor& a = rule.input(0);
  const Tensor& p = rule.output();
  const Tensor p_da = matmul(p, rule.tangent(0));
  const Tensor by_range = matmul(matmul(p, adjoint(p)), adjoint(rule.tangent(0)));
  const Tensor by_kernel = adjoint(p_da) - matmul(matmul(p, a), adjoint(p_da));
  rule.set_tangent(0, by_range + matmul(by_kernel - p_da - matmul(by_range, a), p));
}

void pinv_vjp(Backward& rule) {
  if (!rule.needs(0)) {
    return;
  }
  const Tensor& a = rule.input(0);
  const Tensor& p = rule.output();
  const Tensor inner = matmul(rule.cotangent(), adjoint(p));
  const Tensor off_range = adjoint(rule.cotangent()) - matmul(a, adjoint(inner));
  const Tensor off_kernel = adjoint(inner) - matmul(adjoint(inner), matmul(p, a));
  const Tensor total =
      matmul(off_range, matmul(p, adjoint(p))) + matmul(adjoint(p), off_kernel - inner);
  rule.add_cotangent(0, backend::sum_to_shape(total, rule.input_sizes(0)));
}

/// Takes matrices that are not wide, and their tolerances as [..., 1, 1].
constexpr Primitive kPinv{
    .name = "pinv",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          const MatrixSizes a = matrix_sizes(call[0]);
          outputs[0].shape =
              joined({common_stack("pinv", call[0], call[1]), Shape{a.columns, a.rows}});
          outputs[0].dtype = call[0].dtype();
        },
    .definition = pinv_definition,
    .jvp = pinv_jvp,
    .vjp = pinv_vjp,
    .batch = backend::broadcasting_batch,
    .residuals = {{{.inputs = 1, .outputs = 1}}},
};

Tensor pseudoinverse(const Tensor& a, const Tensor& rtol) {
  const MatrixSizes sizes = matrix_sizes(a);
  return sizes.rows >= sizes.columns ? dispatch(kPinv, {a, rtol})
                                     : transposed(dispatch(kPinv, {transposed(a), rtol}));
}

// With P the pseudoinverse and r = b - A x, dx = P (db - dA x) + P Pᴴ dAᴴ r + (I - P A) dAᴴ Pᴴ x.

void lstsq_jvp(Forward& rule) {
  const Tensor& a = rule.input(0);
  const Tensor& x = rule.output();
  const Tensor p = pseudoinverse(a, rule.input(2));
  Tensor total = rule.tangent(1).defined() ? matmul(p, rule.tangent(1)) : zeros_like(x);
  if (const Tensor& da = rule.tangent(0); da.defined()) {
    const Tensor by_range = matmul(adjoint(p), matmul(adjoint(da), rule.input(1) - matmul(a, x)));
    const Tensor by_kernel = matmul(adjoint(da), matmul(adjoint(p), x));
    total += by_kernel + matmul(p, by_range - matmul(da, x) - matmul(a, by_kernel));
  }
  rule.set_tangent(0, std::move(total));
}

void lstsq_vjp(Backward& rule) {
  const Tensor& a = rule.input(0);
  const Tensor& x = rule.output();
  const Tensor p = pseudoinverse(a, rule.input(2));
  const Tensor by_side = matmul(adjoint(p), rule.cotangent());
  if (rule.needs(0)) {
    const Tensor off_kernel = rule.cotangent() - matmul(adjoint(a), by_side);
    const Tensor total = matmul(rule.input(1) - matmul(a, x), adjoint(matmul(p, by_side))) +
                         matmul(matmul(adjoint(p), x), adjoint(off_kernel)) -
                         matmul(by_side, adjoint(x));
    rule.add_cotangent(0, backend::sum_to_shape(total, rule.input_sizes(0)));
  }
  rule.add_cotangent(1, backend::sum_to_shape(by_side, rule.input_sizes(1)));
}

/// Its third input is the tolerance. The factors are applied one by one, since the entries of the
/// pseudoinverse may be far larger than the solution.
constexpr Primitive kLstsq{
    .name = "lstsq",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          Shape stack = common_stack("lstsq", call[0], call[1]);
          broadcast_with(stack, matrix_sizes(call[2]).stack);
          outputs[0].shape =
              joined({stack, Shape{matrix_sizes(call[0]).columns, matrix_sizes(call[1]).columns}});
          outputs[0].dtype = call[0].dtype();
        },
    .definition =
        [](const Call& call, std::span<Tensor> outputs) {
          const auto [u, s, vh] = linalg::svd(call[0], {.full_matrices = false});
          const Tensor divisors =
              where(transposed(is_significant(s, call[2])), by_row(s), INFINITY);
          outputs[0] = matmul(adjoint(vh), matmul(adjoint(u), call[1]) / divisors);
        },
    .jvp = lstsq_jvp,
    .vjp = lstsq_vjp,
    .batch = backend::broadcasting_batch,
    .residuals = always({.inputs = 0b111, .outputs = 1}),
};

}  // namespace

PrimitiveList least_squares_primitives() { return list_primitives<kPinv, kLstsq>(); }

}  // namespace detail

using namespace detail;

Tensor linalg::pinv(const Tensor& x, const RankOptions& options) {
  const Tensor a = spectral_operand("pinv", x);
  return as_result_of(x, pseudoinverse(a, tolerances("pinv", a, options)));
}

Tensor linalg::lstsq(const Tensor& a, const Tensor& b, const RankOptions& options) {
  return solve_system("lstsq", a, b, [&](const Tensor& matrix, const Tensor& sides) {
    return dispatch(
        kLstsq, {spectral_operand("lstsq", matrix), sides, tolerances("lstsq", matrix, options)});
  });
}

}  // namespace tendril
