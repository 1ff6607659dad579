// Eigenvalues and singular values, and the pseudoinverse and rank that follow from them.

#include <limits>

#include "cpu/linalg/linalg.hpp"
#include "ops/linalg/matrices.hpp"
#include "ops/structural_zeros.hpp"

namespace tendril {
namespace detail {
namespace {

/// Vectors, shaped to scale the columns or the rows of matrices.
Tensor by_column(const Tensor& values) { return expand_dims(values, -2); }
Tensor by_row(const Tensor& values) { return expand_dims(values, -1); }

/// `x / divisors` off the diagonal, and 0 on it.
Tensor divide_off_diagonal(const Tensor& x, const Tensor& divisors) {
  const Tensor on_diagonal = diagonal_offsets(divisors) == 0;
  return selected(~on_diagonal, x / where(on_diagonal, 1, divisors));
}

/// Entry (i, j) over value j minus value i.
Tensor over_gaps(const Tensor& x, const Tensor& values) {
  return divide_off_diagonal(x, by_column(values) - by_row(values));
}

/// Entry (i, j) times value j, over the difference of their squares. Neither the squares nor the
/// product are formed, since they could overflow or underflow.
Tensor scaled_over_square_gaps(const Tensor& x, const Tensor& values) {
  const Tensor sums = by_column(values) + by_row(values);
  return over_gaps(x, values) * divide_off_diagonal(by_column(values), sums);
}

Tensor antisymmetric(const Tensor& x) { return x - transposed(x); }

void infer_spectrum(const Call& call, std::span<Spec> outputs) {
  const MatrixSizes a = matrix_sizes(call[0]);
  outputs[0].shape = a.with({a.shorter()});
  outputs[0].dtype = call[0].dtype();
}

void eigh_jvp(Forward& rule) {
  const Tensor& vectors = rule.output(1);
  const Tensor inner = matmul(matmul(transposed(vectors), rule.tangent(0)), vectors);
  rule.set_tangent(0, linalg::diagonal(inner));
  rule.set_tangent(1, matmul(vectors, over_gaps(inner, rule.output(0))));
}

void eigh_vjp(Backward& rule) {
  const Tensor& vectors = rule.output(1);
  Tensor left;
  if (rule.cotangent(0).defined()) {
    left = vectors * by_column(rule.cotangent(0));
  }
  if (rule.cotangent(1).defined()) {
    const Tensor turn = matmul(transposed(vectors), rule.cotangent(1));
    accumulate(left, matmul(vectors, over_gaps(turn, rule.output(0))));
  }
  rule.add_cotangent(0, matmul(left, transposed(vectors)));
}

/// The input is symmetric, and so is its tangent.
constexpr Primitive kEigh{
    .name = "eigh",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          infer_spectrum(call, outputs);
          infer_like_input(call, outputs.subspan(1));
        },
    .kernel =
        [](const Call& call, std::span<Tensor> outputs) {
          const cpu::ArrayView vectors = view_of(outputs[1]);
          cpu::eigh(view_of(outputs[0]), &vectors, view_of(call[0]));
        },
    .jvp = eigh_jvp,
    .vjp = eigh_vjp,
    .batch = backend::broadcasting_batch,
    .residuals = always({.outputs = 0b11}),
};

constexpr Primitive kEigvalsh{
    .name = "eigvalsh",
    .infer = infer_spectrum,
    .kernel =
        [](const Call& call, std::span<Tensor> outputs) {
          cpu::eigh(view_of(outputs[0]), nullptr, view_of(call[0]));
        },
    .definition =
        [](const Call& call, std::span<Tensor> outputs) {
          outputs[0] = dispatch_several<2>(kEigh, call[0])[0];
        },
    .batch = backend::broadcasting_batch,
};

/// The tangent of the left singular vectors `u`, given `moved`, the matrix's tangent times the
/// right ones, and `inner`, which is `u^T moved`. Transposing the matrix gives the right ones.
Tensor singular_vector_tangent(const Tensor& u, const Tensor& s, const Tensor& moved,
                               const Tensor& inner) {
  Tensor tangent = matmul(u, antisymmetric(scaled_over_square_gaps(inner, s)));
  if (const MatrixSizes sizes = matrix_sizes(u); sizes.rows > sizes.columns) {
    tangent += (moved - matmul(u, inner)) / by_column(s);
  }
  return tangent;
}

/// The transpose of that: the cotangent of `moved`.
Tensor singular_vector_cotangent(const Tensor& u, const Tensor& s, const Tensor& cotangent) {
  const Tensor turn = matmul(transposed(u), cotangent);
  Tensor by_moved = matmul(u, scaled_over_square_gaps(antisymmetric(turn), s));
  if (const MatrixSizes sizes = matrix_sizes(u); sizes.rows > sizes.columns) {
    by_moved += (cotangent - matmul(u, turn)) / by_column(s);
  }
  return by_moved;
}

void svd_jvp(Forward& rule) {
  const Tensor& u = rule.output(0);
  const Tensor& s = rule.output(1);
  const Tensor v = transposed(rule.output(2));
  const Tensor moved_left = matmul(rule.tangent(0), v);
  const Tensor moved_right = matmul(transposed(rule.tangent(0)), u);
  const Tensor inner = matmul(transposed(u), moved_left);
  rule.set_tangent(0, singular_vector_tangent(u, s, moved_left, inner));
  rule.set_tangent(1, linalg::diagonal(inner));
  rule.set_tangent(2, transposed(singular_vector_tangent(v, s, moved_right, transposed(inner))));
}

void svd_vjp(Backward& rule) {
  const Tensor& u = rule.output(0);
  const Tensor& s = rule.output(1);
  const Tensor& vh = rule.output(2);
  Tensor left;
  if (rule.cotangent(0).defined()) {
    left = singular_vector_cotangent(u, s, rule.cotangent(0));
  }
  if (rule.cotangent(1).defined()) {
    accumulate(left, u * by_column(rule.cotangent(1)));
  }
  if (left.defined()) {
    rule.add_cotangent(0, matmul(left, vh));
  }
  if (rule.cotangent(2).defined()) {
    const Tensor right =
        singular_vector_cotangent(transposed(vh), s, transposed(rule.cotangent(2)));
    rule.add_cotangent(0, matmul(u, transposed(right)));
  }
}

/// Reduced.
constexpr Primitive kSvd{
    .name = "svd",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          const MatrixSizes a = matrix_sizes(call[0]);
          infer_spectrum(call, outputs.subspan(1));
          outputs[0].shape = a.with({a.rows, a.shorter()});
          outputs[2].shape = a.with({a.shorter(), a.columns});
          outputs[0].dtype = outputs[2].dtype = call[0].dtype();
        },
    .kernel =
        [](const Call& call, std::span<Tensor> outputs) {
          const cpu::ArrayView u = view_of(outputs[0]);
          const cpu::ArrayView vh = view_of(outputs[2]);
          cpu::svd(&u, view_of(outputs[1]), &vh, view_of(call[0]));
        },
    .jvp = svd_jvp,
    .vjp = svd_vjp,
    .batch = backend::broadcasting_batch,
    .residuals = always({.outputs = 0b111}),
};

constexpr Primitive kSvdvals{
    .name = "svdvals",
    .infer = infer_spectrum,
    .kernel =
        [](const Call& call, std::span<Tensor> outputs) {
          cpu::svd(nullptr, view_of(outputs[0]), nullptr, view_of(call[0]));
        },
    .definition =
        [](const Call& call, std::span<Tensor> outputs) {
          outputs[0] = dispatch_several<3>(kSvd, call[0])[1];
        },
    .batch = backend::broadcasting_batch,
};

/// Which singular values count, as [..., 1, k], for tolerances [..., 1, 1].
Tensor is_significant(const Tensor& s, const Tensor& rtol) {
  return by_column(s) > rtol * by_column(s(ellipsis, slice(0, 1)));
}

void pinv_definition(const Call& call, std::span<Tensor> outputs) {
  const auto [u, s, vh] = dispatch_several<3>(kSvd, call[0]);
  const Tensor scales = where(is_significant(s, call[1]), reciprocal(by_column(s)), 0);
  outputs[0] = matmul(transposed(vh) * scales, transposed(u));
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
  const Tensor by_range = matmul(matmul(p, transposed(p)), transposed(rule.tangent(0)));
  const Tensor by_kernel = transposed(p_da) - matmul(matmul(p, a), transposed(p_da));
  rule.set_tangent(0, by_range + matmul(by_kernel - p_da - matmul(by_range, a), p));
}

void pinv_vjp(Backward& rule) {
  if (!rule.needs(0)) {
    return;
  }
  const Tensor& a = rule.input(0);
  const Tensor& p = rule.output();
  const Tensor inner = matmul(rule.cotangent(), transposed(p));
  const Tensor off_range = transposed(rule.cotangent()) - matmul(a, transposed(inner));
  const Tensor off_kernel = transposed(inner) - matmul(transposed(inner), matmul(p, a));
  const Tensor total =
      matmul(off_range, matmul(p, transposed(p))) + matmul(transposed(p), off_kernel - inner);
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

Tensor spectral_operand(std::string_view op, const Tensor& x) {
  if (checked_matrices(op, x).shorter() > cpu::kLargestSpectrum) {
    fail<ShapeError>(op, ": the matrices of shape ", x.shape(),
                     " are too large; LAPACK needs the shorter side to be at most ",
                     cpu::kLargestSpectrum);
  }
  return lapack_operand(op, x);
}

Tensor symmetric_operand(std::string_view op, const Tensor& x) {
  checked_squares(op, x);
  return symmetric_part(spectral_operand(op, x));
}

/// The tolerances of matrices that are in their working dtype, as [..., 1, 1].
Tensor tolerances(std::string_view op, const Tensor& a, const linalg::RankOptions& options) {
  const MatrixSizes sizes = matrix_sizes(a);
  if (const auto* given = std::get_if<Tensor>(&options.rtol)) {
    if (Shape stack = sizes.stack; !broadcast_with(stack, checked_sizes(op, *given))) {
      fail<ShapeError>(op, ": rtol of shape ", given->shape(),
                       " does not broadcast with the leading axes of ", a.shape(),
                       "; give a number, or one for each matrix");
    }
    return per_matrix(given->astype(a.dtype()));
  }
  const double epsilon = a.dtype() == float32 ? std::numeric_limits<float>::epsilon()
                                              : std::numeric_limits<double>::epsilon();
  const Scalar usual = epsilon * static_cast<double>(std::max(sizes.rows, sizes.columns));
  const auto* number = std::get_if<Scalar>(&options.rtol);
  return per_matrix(as_tensor(op, number != nullptr ? *number : usual, a.dtype(), a.device()));
}

}  // namespace

PrimitiveList spectral_primitives() {
  return list_primitives<kEigh, kEigvalsh, kSvd, kSvdvals, kPinv>();
}

Tensor singular_values(std::string_view op, const Tensor& x) {
  return dispatch(kSvdvals, {spectral_operand(op, x)});
}

}  // namespace detail

using namespace detail;

linalg::EighResult linalg::eigh(const Tensor& x) {
  const auto [values, vectors] = dispatch_several<2>(kEigh, symmetric_operand("eigh", x));
  return {as_result_of(x, values), as_result_of(x, vectors)};
}

Tensor linalg::eigvalsh(const Tensor& x) {
  return as_result_of(x, dispatch(kEigvalsh, {symmetric_operand("eigvalsh", x)}));
}

linalg::SvdResult linalg::svd(const Tensor& x, const SvdOptions& options) {
  auto [u, s, vh] = dispatch_several<3>(kSvd, spectral_operand("svd", x));
  if (options.full_matrices) {
    u = completed_basis(u);
    vh = transposed(completed_basis(transposed(vh)));
  }
  return {as_result_of(x, u), as_result_of(x, s), as_result_of(x, vh)};
}

Tensor linalg::svdvals(const Tensor& x) { return as_result_of(x, singular_values("svdvals", x)); }

Tensor linalg::pinv(const Tensor& x, const RankOptions& options) {
  const Tensor a = spectral_operand("pinv", x);
  const Tensor rtol = tolerances("pinv", a, options);
  const MatrixSizes sizes = matrix_sizes(a);
  return as_result_of(x, sizes.rows >= sizes.columns
                             ? dispatch(kPinv, {a, rtol})
                             : transposed(dispatch(kPinv, {transposed(a), rtol})));
}

Tensor linalg::matrix_rank(const Tensor& x, const RankOptions& options) {
  const Tensor a = spectral_operand("matrix_rank", x);
  const Tensor rtol = tolerances("matrix_rank", a, options);
  return sum(is_significant(dispatch(kSvdvals, {a}), rtol), {-2, -1});
}

}  // namespace tendril
