// Eigenvalues and singular values, and the rank that follows from them.

#include "cpu/linalg/linalg.hpp"
#include "ops/linalg/matrices.hpp"
#include "ops/structural_zeros.hpp"

namespace tendril {
namespace detail {
namespace {

/// Entry (i, j) times value j, over the difference of their squares. Neither the squares nor the
/// product are formed, since they could overflow or underflow.
Tensor scaled_over_square_gaps(const Tensor& x, const Tensor& values) {
  const Tensor sums = by_column(values) + by_row(values);
  return over_gaps(x, values) * divide_off_diagonal(by_column(values), sums);
}

Tensor antisymmetric(const Tensor& x) { return x - adjoint(x); }

void infer_spectrum(const Call& call, std::span<Spec> outputs) {
  const MatrixSizes a = matrix_sizes(call[0]);
  outputs[0].shape = a.with({a.shorter()});
  outputs[0].dtype = component_dtype(call[0].dtype());
}

void eigh_jvp(Forward& rule) {
  const Tensor& vectors = rule.output(1);
  const Tensor inner = matmul(matmul(adjoint(vectors), rule.tangent(0)), vectors);
  rule.set_tangent(0, real(linalg::diagonal(inner)));
  rule.set_tangent(1, matmul(vectors, over_gaps(inner, rule.output(0))));
}

void eigh_vjp(Backward& rule) {
  const Tensor& vectors = rule.output(1);
  Tensor left;
  if (rule.cotangent(0).defined()) {
    left = vectors * by_column(rule.cotangent(0));
  }
  if (rule.cotangent(1).defined()) {
    const Tensor turn = matmul(adjoint(vectors), rule.cotangent(1));
    accumulate(left, matmul(vectors, over_gaps(turn, rule.output(0))));
  }
  rule.add_cotangent(0, matmul(left, adjoint(vectors)));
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
    .takes_complex = true,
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
    .takes_complex = true,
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
  const Tensor turn = matmul(adjoint(u), cotangent);
  Tensor by_moved = matmul(u, scaled_over_square_gaps(antisymmetric(turn), s));
  if (const MatrixSizes sizes = matrix_sizes(u); sizes.rows > sizes.columns) {
    by_moved += (cotangent - matmul(u, turn)) / by_column(s);
  }
  return by_moved;
}

/// The part of a change that turns the phase of each complex `u` against that of its `v`.
Tensor phase_change(const Tensor& u, const Tensor& s, const Tensor& inner) {
  return u * by_column(complex(0, imag(linalg::diagonal(inner)) / s));
}

void svd_jvp(Forward& rule) {
  const Tensor& u = rule.output(0);
  const Tensor& s = rule.output(1);
  const Tensor v = adjoint(rule.output(2));
  const Tensor moved_left = matmul(rule.tangent(0), v);
  const Tensor moved_right = matmul(adjoint(rule.tangent(0)), u);
  const Tensor inner = matmul(adjoint(u), moved_left);
  const Tensor du = singular_vector_tangent(u, s, moved_left, inner);
  rule.set_tangent(0, is_complex(u.dtype()) ? du + phase_change(u, s, inner) : du);
  rule.set_tangent(1, real(linalg::diagonal(inner)));
  rule.set_tangent(2, adjoint(singular_vector_tangent(v, s, moved_right, adjoint(inner))));
}

void svd_vjp(Backward& rule) {
  const Tensor& u = rule.output(0);
  const Tensor& s = rule.output(1);
  const Tensor& vh = rule.output(2);
  Tensor left;
  if (rule.cotangent(0).defined()) {
    left = singular_vector_cotangent(u, s, rule.cotangent(0));
    if (is_complex(u.dtype())) {
      left += phase_change(u, s, matmul(adjoint(u), rule.cotangent(0)));
    }
  }
  if (rule.cotangent(1).defined()) {
    accumulate(left, u * by_column(rule.cotangent(1)));
  }
  if (left.defined()) {
    rule.add_cotangent(0, matmul(left, vh));
  }
  if (rule.cotangent(2).defined()) {
    const Tensor right = singular_vector_cotangent(adjoint(vh), s, adjoint(rule.cotangent(2)));
    rule.add_cotangent(0, matmul(u, adjoint(right)));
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
    .takes_complex = true,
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
    .takes_complex = true,
};

Tensor symmetric_operand(std::string_view op, const Tensor& x) {
  checked_squares(op, x);
  return symmetric_part(spectral_operand(op, x));
}

}  // namespace

PrimitiveList spectral_primitives() { return list_primitives<kEigh, kEigvalsh, kSvd, kSvdvals>(); }

Tensor singular_values(std::string_view op, const Tensor& x) {
  return dispatch(kSvdvals, {spectral_operand(op, x)});
}

}  // namespace detail

using namespace detail;

linalg::EighResult linalg::eigh(const Tensor& x) {
  const auto [values, vectors] = dispatch_several<2>(kEigh, symmetric_operand("eigh", x));
  return {as_result_of(x, values),
          is_complex(x.dtype()) ? vectors * phase_corrections(vectors) : as_result_of(x, vectors)};
}

Tensor linalg::eigvalsh(const Tensor& x) {
  return as_result_of(x, dispatch(kEigvalsh, {symmetric_operand("eigvalsh", x)}));
}

linalg::SvdResult linalg::svd(const Tensor& x, const SvdOptions& options) {
  auto [u, s, vh] = dispatch_several<3>(kSvd, spectral_operand("svd", x));
  if (is_complex(x.dtype())) {
    const Tensor phases = phase_corrections(u);
    u = u * phases;
    vh = vh * adjoint(phases);
  }
  if (options.full_matrices) {
    u = completed_basis(u);
    vh = adjoint(completed_basis(adjoint(vh)));
  }
  return {as_result_of(x, u), as_result_of(x, s), as_result_of(x, vh)};
}

Tensor linalg::svdvals(const Tensor& x) { return as_result_of(x, singular_values("svdvals", x)); }

Tensor linalg::matrix_rank(const Tensor& x, const RankOptions& options) {
  const Tensor a = spectral_operand("matrix_rank", x);
  const Tensor rtol = tolerances("matrix_rank", a, options);
  return sum(is_significant(dispatch(kSvdvals, {a}), rtol), {-2, -1});
}

}  // namespace tendril
