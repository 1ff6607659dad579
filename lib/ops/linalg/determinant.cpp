// Determinants. The derivative of one is the matrix of cofactors, a polynomial that is as well
// behaved at singular matrices as anywhere, so no rule here relies on an inverse.

#include <limits>
#include <vector>

#include "cpu/layout/copy.hpp"
#include "cpu/linalg/linalg.hpp"
#include "ops/linalg/matrices.hpp"

namespace tendril {
namespace detail {
namespace {

Tensor cofactors(const Tensor& a);
Tensor cofactor_derivative(const Tensor& a, const Tensor& direction);

void infer_per_matrix(const Call& call, std::span<Spec> outputs) {
  for (Spec& output : outputs) {
    output.shape = matrix_sizes(call[0]).stack;
    output.dtype = call[0].dtype();
  }
}

constexpr Primitive kDet{
    .name = "det",
    .infer = infer_per_matrix,
    .kernel = [](const Call& call,
                 std::span<Tensor> outputs) { cpu::det(view_of(outputs[0]), view_of(call[0])); },
    .jvp =
        [](Forward& rule) {
          rule.set_tangent(0, sum(cofactors(rule.input(0)) * rule.tangent(0), {-2, -1}));
        },
    .vjp =
        [](Backward& rule) {
          rule.add_cotangent(0, cofactors(rule.input(0)) * per_matrix(rule.cotangent()));
        },
    .batch = backend::broadcasting_batch,
    .residuals = always({.inputs = 1}),
};

/// From singular values [..., n] on the CPU, float64 matrices whose entry (i, j) is the product of
/// all but values i and j. It divides nothing, since any of them may be zero.
Tensor products_without(const Tensor& values) {
  const std::vector<double> all = values.to_vector<double>();
  const auto n = static_cast<std::size_t>(backend::sizes(values).back());
  Shape shape = values.shape();
  shape.push_back(n);
  const Tensor products = allocate("det", shape, float64);
  // The values are sorted, so a partial product can leave the range of a double and come back.
  std::vector<long double> before(n);
  for (std::size_t row = 0; row < all.size(); ++row) {
    const std::size_t i = row % n;
    const auto factor = [&](std::size_t j) { return j == i ? 1 : all[row - i + j]; };
    long double running = 1;
    for (std::size_t j = 0; j < n; ++j) {
      before[j] = running;
      running *= factor(j);
    }
    running = 1;
    for (std::size_t j = n; j-- > 0;) {
      elements_of<double>(products)[row * n + j] = static_cast<double>(before[j] * running);
      running *= factor(j);
    }
  }
  return products;
}

/// Matrices in the bases that make them diagonal, where cofactors are products of singular values.
struct DiagonalForm {
  explicit DiagonalForm(const Tensor& a)
      : parts(linalg::svd(a.astype(float64))), products(products_without(parts.s)) {}

  Tensor from_original(const Tensor& x) const {
    return matmul(matmul(transposed(parts.u), x), transposed(parts.vh));
  }

  /// Takes cofactors, or their derivative, back to the original bases.
  Tensor to_original(const Tensor& x) const {
    const Tensor orientation = sign(linalg::det(parts.u) * linalg::det(parts.vh));
    return matmul(matmul(parts.u, x), parts.vh) * per_matrix(orientation);
  }

  linalg::SvdResult parts;
  Tensor products;
};

/// The determinant times the inverse is accurate however ill-conditioned the matrix, so the
/// singular values are needed only where one of the two is out of range.
void cofactor_kernel(const Call& call, std::span<Tensor> outputs) {
  const Tensor& a = call[0];
  const double smallest =
      a.dtype() == float32 ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min();
  const Tensor determinant = per_matrix(dispatch(kDet, {a}));
  Tensor found = transposed(linalg::inv(a)) * determinant;
  const Tensor sound = all(isfinite(found), {-2, -1}, keepdims) & (abs(determinant) >= smallest);
  if (!all(sound)) {
    const DiagonalForm form(a);
    const Tensor diagonal = diagonal_matrices(linalg::diagonal(form.products));
    found = where(sound, found, form.to_original(diagonal));
  }
  cpu::copy(view_of(outputs[0]), view_of(found));
}

/// A Hessian is symmetric, so `cofactor_derivative` serves both modes.
constexpr Primitive kCofactors{
    .name = "cofactors",
    .infer = infer_like_input,
    .kernel = cofactor_kernel,
    .jvp =
        [](Forward& rule) {
          rule.set_tangent(0, cofactor_derivative(rule.input(0), rule.tangent(0)));
        },
    .vjp =
        [](Backward& rule) {
          rule.add_cotangent(0, cofactor_derivative(rule.input(0), rule.cotangent()));
        },
    .batch = backend::broadcasting_batch,
    .residuals = always({.inputs = 1}),
};

void cofactor_derivative_kernel(const Call& call, std::span<Tensor> outputs) {
  const DiagonalForm form(call[0]);
  const Tensor direction = form.from_original(call[1]);
  const Tensor pairs = where(diagonal_offsets(direction) == 0, 0, form.products);
  const Tensor diagonal = sum(pairs * expand_dims(linalg::diagonal(direction), -2), -1);
  const Tensor found =
      form.to_original(diagonal_matrices(diagonal) - pairs * transposed(direction));
  cpu::copy(view_of(outputs[0]), view_of(found));
}

/// A cofactor is linear in each row but its own. So its derivative is the sum, over those rows, of
/// the cofactor with that row taken from the direction. This costs n times as much as the kernel.
void cofactor_derivative_by_rows(const Call& call, std::span<Tensor> outputs) {
  const Tensor is_replaced = expand_dims(diagonal_offsets(call[0]) == 0, -1);
  const Tensor mixed = where(is_replaced, expand_dims(call[1], -3), expand_dims(call[0], -3));
  outputs[0] = sum(where(is_replaced, 0, cofactors(mixed)), -3);
}

constexpr Primitive kCofactorDerivative{
    .name = "cofactor_derivative",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          outputs[0].shape = common_stack("det", call[0], call[1]);
          outputs[0].shape.append(backend::sizes(call[0]).last(2));
          outputs[0].dtype = call[0].dtype();
        },
    .kernel = cofactor_derivative_kernel,
    .definition = cofactor_derivative_by_rows,
    .batch = backend::broadcasting_batch,
};

Tensor cofactors(const Tensor& a) { return dispatch(kCofactors, {a}); }

Tensor cofactor_derivative(const Tensor& a, const Tensor& direction) {
  return dispatch(kCofactorDerivative, {a, direction});
}

constexpr Primitive kSlogdet{
    .name = "slogdet",
    .infer = infer_per_matrix,
    .kernel =
        [](const Call& call, std::span<Tensor> outputs) {
          cpu::slogdet(view_of(outputs[0]), view_of(outputs[1]), view_of(call[0]));
        },
    .jvp =
        [](Forward& rule) {
          const Tensor slope = transposed(linalg::inv(rule.input(0)));
          rule.set_tangent(1, sum(slope * rule.tangent(0), {-2, -1}));
        },
    .vjp =
        [](Backward& rule) {
          if (rule.cotangent(1).defined()) {
            const Tensor slope = transposed(linalg::inv(rule.input(0)));
            rule.add_cotangent(0, slope * per_matrix(rule.cotangent(1)));
          }
        },
    .batch = backend::broadcasting_batch,
    .residuals = always({.inputs = 1}),
};

}  // namespace

PrimitiveList determinant_primitives() {
  return list_primitives<kDet, kCofactors, kCofactorDerivative, kSlogdet>();
}

}  // namespace detail

using namespace detail;

Tensor linalg::det(const Tensor& x) {
  checked_squares("det", x);
  return as_result_of(x, dispatch(kDet, {lapack_operand("det", x)}));
}

linalg::SlogdetResult linalg::slogdet(const Tensor& x) {
  checked_squares("slogdet", x);
  const auto [signs, logarithms] = dispatch_several<2>(kSlogdet, lapack_operand("slogdet", x));
  return {as_result_of(x, signs), as_result_of(x, logarithms)};
}

}  // namespace tendril
