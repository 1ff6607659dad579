#include "ops/linalg/matrices.hpp"

#include "cpu/linalg/linalg.hpp"
#include "ops/creation/creation.hpp"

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
  return promoted(op, x, working_dtype(floating_dtype(x.dtype())));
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
  return half + transposed(half);
}

}  // namespace tendril::detail
