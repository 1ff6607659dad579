// Eigenvalues of matrices that need not be symmetric.

#include "cpu/linalg/linalg.hpp"
#include "ops/linalg/matrices.hpp"

namespace tendril {
namespace detail {
namespace {

/// Its rules hold for vectors of any length and phase, which the public function then settles.
constexpr Primitive kEig{
    .name = "eig",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          const MatrixSizes a = matrix_sizes(call[0]);
          outputs[0].shape = a.with({a.rows});
          outputs[1].shape = call[0].shape();
          outputs[0].dtype = outputs[1].dtype = complex_dtype(call[0].dtype());
        },
    .kernel =
        [](const Call& call, std::span<Tensor> outputs) {
          cpu::eig(view_of(outputs[0]), view_of(outputs[1]), view_of(call[0]));
        },
    .jvp =
        [](Forward& rule) {
          const Tensor& vectors = rule.output(1);
          const Tensor inner = linalg::solve(vectors, matmul(rule.tangent(0), vectors));
          rule.set_tangent(0, linalg::diagonal(inner));
          rule.set_tangent(1, matmul(vectors, over_gaps(inner, rule.output(0))));
        },
    .vjp =
        [](Backward& rule) {
          const Tensor left = adjoint(rule.output(1));
          Tensor inner =
              rule.cotangent(0).defined() ? diagonal_matrices(rule.cotangent(0)) : Tensor();
          if (rule.cotangent(1).defined()) {
            accumulate(inner, over_gaps(matmul(left, rule.cotangent(1)), conj(rule.output(0))));
          }
          const Tensor found = linalg::solve(left, matmul(inner, left));
          rule.add_cotangent(0, is_complex(rule.input_spec(0).dtype) ? found : real(found));
        },
    .batch = backend::broadcasting_batch,
    .residuals = always({.outputs = 0b11}),
    .takes_complex = true,
};

std::array<Tensor, 2> decomposed(std::string_view op, const Tensor& x) {
  checked_squares(op, x);
  return dispatch_several<2>(kEig, spectral_operand(op, x));
}

}  // namespace

PrimitiveList eig_primitives() { return list_primitives<kEig>(); }

}  // namespace detail

using namespace detail;

linalg::EigResult linalg::eig(const Tensor& x) {
  const auto [values, vectors] = decomposed("eig", x);
  return {values, vectors * phase_corrections(vectors) /
                      sqrt(sum(square(real(vectors)) + square(imag(vectors)), -2, keepdims))};
}

Tensor linalg::eigvals(const Tensor& x) { return decomposed("eigvals", x)[0]; }

}  // namespace tendril
