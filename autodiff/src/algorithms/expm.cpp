// Higham, "The scaling and squaring method for the matrix exponential revisited" (2005). It is here
// because the number of squarings depends on the values, and so needs a loop that transforms
// follow.

#include <tendril/transforms/control_flow.hpp>

#include "ops/linalg/matrices.hpp"

namespace tendril {

using namespace detail;

namespace {

/// The diagonal Padé approximant of an odd `degree`, which is inverse(even - odd) (even + odd).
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
  return linalg::solve(even - odd, even + odd);
}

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
  using Carry = std::pair<Tensor, Tensor>;
  const auto square_again = [](const Carry& carry) {
    const auto& [power, left] = carry;
    return Carry(where(left > 0, matmul(power, power), power), left - 1);
  };
  const Carry first(approximant(a * pow(0.5, halvings), 13), halvings.astype(int32));
  return as_result_of(
      x, while_loop([](const Carry& carry) { return any(carry.second > 0); }, square_again, first)
             .first);
}

}  // namespace tendril
