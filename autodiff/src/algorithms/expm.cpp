// Higham, "The scaling and squaring method for the matrix exponential revisited" (2005). It is here
// because the number of squarings depends on the values, and so needs a loop that transforms
// follow.

#include <tendril/transforms/control_flow.hpp>

#include "ops/linalg/matrices.hpp"

namespace tendril {

using namespace detail;

namespace {

/// The diagonal Padé approximant of an odd `degree`, less the identity: 2 inverse(even - odd) odd.
Tensor approximant(const Tensor& a, int degree) {
  const Tensor squared = matmul(a, a);
  Tensor power = promoted("expm", diagonal_offsets(a) == 0, a.dtype());
  Tensor even = power;
  Tensor odd = 0.5 * power;
  double weight = 0.5;
  for (int k = 2; k <= degree; ++k) {
    weight *= static_cast<double>(degree - k + 1) / (k * (2 * degree - k + 1));
    if (k % 2 == 0) {
      power = k == 2 ? squared : matmul(power, squared);
    }
    (k % 2 == 0 ? even : odd) += weight * power;
  }
  odd = matmul(a, odd);
  return linalg::solve(even - odd, 2 * odd);
}

/// A matrix as `rest` plus a diagonal of ones and zeros [..., n, 1]. While an entry of the diagonal
/// is near 1, this keeps the digits of a slow mode that scaling has made tiny.
struct Power {
  Tensor ones;
  Tensor rest;
  /// How many are still to be undone.
  Tensor halvings;
};

}  // namespace

Tensor linalg::expm(const Tensor& x) {
  checked_squares("expm", x);
  const Tensor a = lapack_operand("expm", x);
  if (a.size() == 0) {
    return as_result_of(x, a);
  }
  // Up to a norm of 5.37, the approximant of degree 13 is right to the last digit of float64.
  const Tensor norm = per_matrix(matrix_norm(a, {.ord = 1}));
  const Tensor halvings = where(isfinite(norm), ceil(log2(maximum(norm / 5.37, 1))), 0);
  const Tensor is_diagonal = diagonal_offsets(a) == 0;
  const auto whole = [&](const Power& p) { return p.rest + where(is_diagonal, p.ones, 0); };
  const auto square_again = [&](const Power& p) {
    const Tensor has_fallen = by_row(abs(linalg::diagonal(p.rest))) > 0.5;
    const Tensor ones = where(has_fallen, 0, p.ones);
    const Tensor rest = whole({p.ones - ones, p.rest, {}});
    const Tensor squared = matmul(rest, rest) + rest * (ones + transposed(ones));
    return Power{ones, where(p.halvings > 0, squared, rest), p.halvings - 1};
  };
  const Power first{ones_like(by_row(real(linalg::diagonal(a)))),
                    approximant(a * pow(0.5, halvings), 13), halvings.astype(int32)};
  return as_result_of(x, whole(while_loop([](const Power& p) { return any(p.halvings > 0); },
                                          square_again, first)));
}

}  // namespace tendril
