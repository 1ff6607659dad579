#include "ops/linalg/matrices.hpp"

#include "cpu/linalg/linalg.hpp"
#include "ops/creation/creation.hpp"
#include "ops/structural_zeros.hpp"

namespace tendril::detail {

MatrixSizes matrix_sizes(const Tensor& x) {
  const Sizes shape = backend::sizes(x);
  return {shape.first(shape.size() - 2), shape[shape.size() - 2], shape.back()};
}

MatrixSizes checked_matrices(std::string_view op, const Tensor& x) {
  if (checked_sizes(op, x).size() < 2) {
    fail<ShapeError>(op, ": shape ", x.shape(),
                     " is not a matrix or a stack of them; it needs two axes or more");
  }
  return matrix_sizes(x);
}

MatrixSizes checked_squares(std::string_view op, const Tensor& x) {
  const MatrixSizes sizes = checked_matrices(op, x);
  if (sizes.rows != sizes.columns) {
    fail<ShapeError>(op, ": the matrices of shape ", x.shape(),
                     " are not square; the last two sizes must be equal");
  }
  return sizes;
}

Tensor lapack_operand(std::string_view op, const Tensor& x) {
  const MatrixSizes sizes = checked_matrices(op, x);
  if (std::max(sizes.rows, sizes.columns) > cpu::kLongestMatrixSide) {
    fail<ShapeError>(op, ": the matrices of shape ", x.shape(), " are too large; LAPACK takes ",
                     cpu::kLongestMatrixSide, " rows or columns at most");
  }
  return promoted(op, x, working_dtype(inexact_dtype(x.dtype())));
}

Tensor spectral_operand(std::string_view op, const Tensor& x) {
  if (checked_matrices(op, x).shorter() > cpu::kLargestSpectrum) {
    fail<ShapeError>(op, ": the matrices of shape ", x.shape(),
                     " are too large; LAPACK needs the shorter side to be at most ",
                     cpu::kLargestSpectrum);
  }
  return lapack_operand(op, x);
}

Tensor is_significant(const Tensor& s, const Tensor& rtol) {
  return by_column(s) > rtol * by_column(s(ellipsis, slice(0, 1)));
}

Tensor tolerances(std::string_view op, const Tensor& a, const linalg::RankOptions& options) {
  const MatrixSizes sizes = matrix_sizes(a);
  const DType dtype = component_dtype(a.dtype());
  if (const auto* given = std::get_if<Tensor>(&options.rtol)) {
    if (Shape stack = sizes.stack; !broadcast_with(stack, checked_sizes(op, *given))) {
      fail<ShapeError>(op, ": rtol of shape ", given->shape(),
                       " does not broadcast with the leading axes of ", a.shape(),
                       "; give a number, or one for each matrix");
    }
    return per_matrix(given->astype(dtype));
  }
  const double epsilon = dtype == float32 ? std::numeric_limits<float>::epsilon()
                                          : std::numeric_limits<double>::epsilon();
  const Scalar usual = epsilon * static_cast<double>(std::max(sizes.rows, sizes.columns));
  const auto* number = std::get_if<Scalar>(&options.rtol);
  return per_matrix(as_tensor(op, number != nullptr ? *number : usual, dtype, a.device()));
}

Tensor solve_system(std::string_view op, const Tensor& a, const Tensor& b,
                    absl::FunctionRef<Tensor(const Tensor&, const Tensor&)> solver) {
  const std::int64_t n = checked_matrices(op, a).rows;
  const Sizes given = checked_sizes(op, b);
  const bool is_vector = given.size() == 1;
  if (given.empty() || given[is_vector ? 0 : given.size() - 2] != n) {
    fail<ShapeError>(op, ": shapes ", a.shape(), " and ", b.shape(),
                     " do not fit: the second must be [", n, "] or [..., ", n,
                     ", k]; give a stack of vectors a last axis with expand_dims(b, -1)");
  }
  const Tensor sides = is_vector ? expand_dims(b, -1) : b;
  common_stack(op, a, sides);
  const DType dtype = inexact_dtype(tendril::result_type(a.dtype(), b.dtype()));
  const DType working = working_dtype(dtype);
  const Tensor x = solver(lapack_operand(op, promoted(op, a, working)),
                          lapack_operand(op, promoted(op, sides, working)));
  return (is_vector ? squeeze(x, -1) : x).astype(dtype);
}

Tensor divide_off_diagonal(const Tensor& x, const Tensor& divisors) {
  const Tensor on_diagonal = diagonal_offsets(divisors) == 0;
  return selected(~on_diagonal, x / where(on_diagonal, 1, divisors));
}

Tensor over_gaps(const Tensor& x, const Tensor& values) {
  return divide_off_diagonal(x, by_column(values) - by_row(values));
}

Tensor phase_corrections(const Tensor& columns) {
  return columns.size() == 0
             ? ones_like(sum(columns, -2, keepdims))
             : conj(sign(take_along_axis(columns, argmax(abs(columns), -2, keepdims), -2)));
}

Shape common_stack(std::string_view op, const Tensor& a, const Tensor& b) {
  Shape stack = matrix_sizes(a).stack;
  if (!broadcast_with(stack, matrix_sizes(b).stack)) {
    fail<ShapeError>(op, ": the leading axes of ", a.shape(), " and ", b.shape(),
                     " do not broadcast; counted from the back, sizes must match or be 1");
  }
  return stack;
}

Tensor diagonal_offsets(const Tensor& x) {
  const MatrixSizes sizes = matrix_sizes(x);
  return iota(sizes.columns, x.device()) - leading_iota(sizes.rows, 2, x.device());
}

Tensor diagonal_matrices(const Tensor& vectors) {
  const Tensor positions = iota(backend::sizes(vectors).back(), vectors.device());
  return where(positions == expand_dims(positions, -1), expand_dims(vectors, -1), 0);
}

Tensor symmetric_part(const Tensor& x) {
  // Halving first cannot overflow.
  const Tensor half = x * 0.5;
  return half + adjoint(half);
}

}  // namespace tendril::detail
