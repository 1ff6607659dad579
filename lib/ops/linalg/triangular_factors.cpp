// The Cholesky and QR factorisations.

#include "cpu/linalg/linalg.hpp"
#include "lowering/rules.hpp"
#include "ops/creation/creation.hpp"
#include "ops/linalg/matrices.hpp"

namespace tendril {
namespace detail {
namespace {

/// The lower triangle with its diagonal halved: the part of a symmetric matrix whose sum with its
/// own transpose is that matrix.
Tensor lower_half(const Tensor& x) { return (tril(x) + tril(x, -1)) * 0.5; }

/// `inverse(l) x inverse(l)^H` for the triangle `l` that `read` describes.
Tensor solve_both_sides(const Tensor& l, const Tensor& x, const linalg::TriangularOptions& read) {
  const Tensor left = linalg::solve_triangular(l, x, read);
  return adjoint(linalg::solve_triangular(l, adjoint(left), read));
}

/// The input is symmetric, and so is its tangent.
constexpr Primitive kCholesky{
    .name = "cholesky",
    .infer = infer_like_input,
    .kernel =
        [](const Call& call, std::span<Tensor> outputs) {
          cpu::cholesky(view_of(outputs[0]), view_of(call[0]));
        },
    .jvp =
        [](Forward& rule) {
          const Tensor& l = rule.output();
          const Tensor inner = solve_both_sides(l, rule.tangent(0), {.lower = true});
          rule.set_tangent(0, matmul(l, lower_half(inner)));
        },
    .vjp =
        [](Backward& rule) {
          const Tensor& l = rule.output();
          const Tensor inner = lower_half(matmul(adjoint(l), rule.cotangent()));
          rule.add_cotangent(0, solve_both_sides(adjoint(l), inner, {}));
        },
    .batch = backend::broadcasting_batch,
    .residuals = always({.outputs = 1}),
    .takes_complex = true,
    .lower = lowering::lower_cholesky,
};

/// The upper triangle, with a real diagonal, as that of R is.
Tensor upper_part(const Tensor& x) {
  return is_complex(x.dtype()) ? complex(triu(real(x)), triu(imag(x), 1)) : triu(x);
}

void qr_jvp(Forward& rule) {
  const Tensor& q = rule.output(0);
  const Tensor& r = rule.output(1);
  const Tensor scaled =
      transposed(linalg::solve_triangular(r, transposed(rule.tangent(0)), {.transpose = true}));
  // `inner` is the skew turn of Q plus the upper triangular growth of R.
  const Tensor inner = matmul(adjoint(q), scaled);
  const Tensor growth = upper_part(inner) + triu(adjoint(inner), 1);
  rule.set_tangent(0, scaled - matmul(q, growth));
  rule.set_tangent(1, matmul(growth, r));
}

void qr_vjp(Backward& rule) {
  const Tensor& q = rule.output(0);
  const Tensor& r = rule.output(1);
  Tensor by_scaled = rule.cotangent(0);
  Tensor by_growth;
  if (by_scaled.defined()) {
    by_growth = -matmul(adjoint(q), by_scaled);
  }
  if (rule.cotangent(1).defined()) {
    accumulate(by_growth, matmul(rule.cotangent(1), adjoint(r)));
  }
  const Tensor by_inner = upper_part(by_growth) + tril(adjoint(by_growth), -1);
  accumulate(by_scaled, matmul(q, by_inner));
  rule.add_cotangent(0, adjoint(linalg::solve_triangular(r, adjoint(by_scaled))));
}

/// Reduced, and for matrices that are not wide.
constexpr Primitive kQr{
    .name = "qr",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          infer_like_input(call, outputs);
          const MatrixSizes a = matrix_sizes(call[0]);
          outputs[1].shape = a.with({a.columns, a.columns});
          outputs[1].dtype = call[0].dtype();
        },
    .kernel =
        [](const Call& call, std::span<Tensor> outputs) {
          cpu::qr(view_of(outputs[0]), view_of(outputs[1]), view_of(call[0]));
        },
    .jvp = qr_jvp,
    .vjp = qr_vjp,
    .batch = backend::broadcasting_batch,
    .residuals = always({.outputs = 0b11}),
    .takes_complex = true,
};

/// Any basis of the complement would do. The rules turn this one no more than it takes to stay
/// orthogonal, which is right for every function that does not depend on the choice.
constexpr Primitive kComplement{
    .name = "orthogonal_complement",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          const MatrixSizes q = matrix_sizes(call[0]);
          outputs[0].shape = q.with({q.rows, q.rows - q.columns});
          outputs[0].dtype = call[0].dtype();
        },
    .kernel =
        [](const Call& call, std::span<Tensor> outputs) {
          cpu::orthogonal_complement(view_of(outputs[0]), view_of(call[0]));
        },
    .jvp =
        [](Forward& rule) {
          const Tensor overlap = matmul(adjoint(rule.tangent(0)), rule.output());
          rule.set_tangent(0, -matmul(rule.input(0), overlap));
        },
    .vjp =
        [](Backward& rule) {
          const Tensor overlap = matmul(adjoint(rule.cotangent()), rule.input(0));
          rule.add_cotangent(0, -matmul(rule.output(), overlap));
        },
    .batch = backend::broadcasting_batch,
    .residuals = always({.inputs = 1, .outputs = 1}),
    .takes_complex = true,
};

}  // namespace

PrimitiveList triangular_factor_primitives() {
  return list_primitives<kCholesky, kQr, kComplement>();
}

Tensor completed_basis(const Tensor& q) {
  const MatrixSizes sizes = matrix_sizes(q);
  return sizes.rows == sizes.columns ? q : concat({q, dispatch(kComplement, {q})}, -1);
}

}  // namespace detail

using namespace detail;

Tensor linalg::cholesky(const Tensor& x, const CholeskyOptions& options) {
  checked_squares("cholesky", x);
  const Tensor lower = dispatch(kCholesky, {symmetric_part(lapack_operand("cholesky", x))});
  return as_result_of(x, options.upper ? adjoint(lower) : lower);
}

linalg::QrResult linalg::qr(const Tensor& x, const QrOptions& options) {
  const Tensor a = lapack_operand("qr", x);
  const MatrixSizes sizes = matrix_sizes(a);
  const bool wide = sizes.columns > sizes.rows;
  auto [q, r] = dispatch_several<2>(kQr, wide ? a(ellipsis, slice(0, sizes.rows)) : a);
  if (wide) {
    r = concat({r, matmul(adjoint(q), a(ellipsis, slice(sizes.rows, none)))}, -1);
  } else if (options.mode == QrMode::complete && sizes.rows > sizes.columns) {
    const Shape below = sizes.with({sizes.rows - sizes.columns, sizes.columns});
    q = completed_basis(q);
    r = concat({r, filled_like(a, below, 0)}, -2);
  }
  return {as_result_of(x, q), as_result_of(x, r)};
}

}  // namespace tendril
