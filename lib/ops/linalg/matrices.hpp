#pragma once

// What the linear algebra ops share. Their primitives see only the dtypes of LAPACK: the public
// functions convert on the way in and out.

#include <absl/functional/function_ref.h>

#include "ops/family.hpp"

namespace tendril::detail {

/// The shape of a stack of matrices, in parts.
struct MatrixSizes {
  Sizes stack;
  std::int64_t rows;
  std::int64_t columns;

  std::int64_t shorter() const { return std::min(rows, columns); }

  /// The stack with these sizes after it.
  Shape with(const Shape& last) const { return joined({stack, last}); }
};

/// Requires two axes or more.
MatrixSizes matrix_sizes(const Tensor& x);

// Each of these throws ShapeError in the name of `op`.
MatrixSizes checked_matrices(std::string_view op, const Tensor& x);
MatrixSizes checked_squares(std::string_view op, const Tensor& x);

/// Matrices in the dtype that they are computed in. Throws if they are too large for LAPACK.
Tensor lapack_operand(std::string_view op, const Tensor& x);

/// A result computed from `x`, in the dtype that the user gets.
inline Tensor as_result_of(const Tensor& x, const Tensor& result) {
  return is_complex(x.dtype()) ? result : result.astype(floating_dtype(x.dtype()));
}

/// The stacks of two inputs, broadcast. Throws ShapeError in the name of `op`.
Shape common_stack(std::string_view op, const Tensor& a, const Tensor& b);

/// Column minus row at each position of a matrix of `x`, on its device. Comparing it makes masks.
Tensor diagonal_offsets(const Tensor& x);

/// Square matrices with these vectors on their diagonals.
Tensor diagonal_matrices(const Tensor& vectors);

/// The mean of each matrix and its adjoint.
Tensor symmetric_part(const Tensor& x);

/// Orthonormal columns, with more after them to make each matrix square.
Tensor completed_basis(const Tensor& q);

/// The singular values, with errors in the name of `op`, in the dtype that they are computed in.
Tensor singular_values(std::string_view op, const Tensor& x);

inline Tensor transposed(const Tensor& x) { return matrix_transpose(x); }

/// The conjugate transpose.
inline Tensor adjoint(const Tensor& x) { return transposed(is_complex(x.dtype()) ? conj(x) : x); }

/// Vectors, shaped to scale the columns or the rows of matrices.
inline Tensor by_column(const Tensor& values) { return expand_dims(values, -2); }
inline Tensor by_row(const Tensor& values) { return expand_dims(values, -1); }

/// `x / divisors` off the diagonal, and 0 on it.
Tensor divide_off_diagonal(const Tensor& x, const Tensor& divisors);

/// Entry (i, j) over value j minus value i.
Tensor over_gaps(const Tensor& x, const Tensor& values);

/// The factors of modulus 1, as [..., 1, k], that make the largest element of each complex column
/// real and positive. LAPACK's own phases are not a smooth function of the matrix.
Tensor phase_corrections(const Tensor& columns);

/// Checks and converts a user's system, and gives `solver` a matrix of right-hand sides.
Tensor solve_system(std::string_view op, const Tensor& a, const Tensor& b,
                    absl::FunctionRef<Tensor(const Tensor& a, const Tensor& sides)> solver);

/// Matrices in the dtype that they are computed in. Throws if LAPACK cannot find their spectrum.
Tensor spectral_operand(std::string_view op, const Tensor& x);

/// The tolerances of such matrices, as [..., 1, 1].
Tensor tolerances(std::string_view op, const Tensor& a, const linalg::RankOptions& options);

/// Which singular values count, as [..., 1, k], for such tolerances.
Tensor is_significant(const Tensor& s, const Tensor& rtol);

/// A number for each matrix, shaped to broadcast against the matrices.
inline Tensor per_matrix(const Tensor& numbers) { return expand_dims(numbers, {-2, -1}); }

/// Adds to a total that may be a symbolic zero.
inline void accumulate(Tensor& total, Tensor term) {
  total = total.defined() ? std::move(total) + std::move(term) : std::move(term);
}

template <std::size_t Count>
std::array<Tensor, Count> dispatch_several(const Primitive& primitive, const Tensor& x) {
  const Input input(x);
  std::array<Tensor, Count> outputs;
  dispatch({primitive, {&input, 1}}, outputs);
  return outputs;
}

}  // namespace tendril::detail
