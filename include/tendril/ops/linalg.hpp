#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <variant>

#include <tendril/ops/manipulation.hpp>
#include <tendril/ops/matmul.hpp>
#include <tendril/ops/products.hpp>
#include <tendril/tensor.hpp>

/// The last two axes are a matrix, and any before them a stack of matrices. Shapes that do not fit
/// are a ShapeError. Values never throw: a matrix that has no answer gives NaN, and leaves the rest
/// of its stack alone. Solvers, factorisations and norms give integers the default floating dtype.
/// For a complex matrix, a factorisation has the conjugate transpose in place of the transpose.
namespace tendril::linalg {

using tendril::matmul;
using tendril::matrix_transpose;
using tendril::tensordot;
using tendril::vecdot;

/// The cross products along `axis`, which has size 3 in both. The other axes broadcast.
Tensor cross(const Tensor& a, const Tensor& b, Integer axis = -1);

/// Each element of one vector times each of another.
Tensor outer(const Tensor& a, const Tensor& b);

/// The diagonal `offset` places above the main one.
Tensor diagonal(const Tensor& x, Integer offset = 0);

/// The sum of that diagonal, in `dtype` or else the one that `sum` gives.
Tensor trace(const Tensor& x, Integer offset = 0, std::optional<DType> dtype = {});

/// The `x` with `matmul(a, x) == b`, or NaN for a singular `a`. `a` is [..., n, n], and `b` is [n]
/// or [..., n, k]; the stacks broadcast.
Tensor solve(const Tensor& a, const Tensor& b);

struct TriangularOptions {
  /// Which triangle of `a` is read.
  bool lower = false;
  /// Solves with the transpose of that triangle.
  bool transpose = false;
  /// Takes the diagonal to be ones, without reading it.
  bool unit_diagonal = false;
};

struct CholeskyOptions {
  /// The factor is the transpose of the lower one.
  bool upper = false;
};

/// `solve` for a triangular `a`.
Tensor solve_triangular(const Tensor& a, const Tensor& b, const TriangularOptions& options = {});

/// `solve` for the matrix whose `cholesky` is `factor`. Only that triangle of it is read.
Tensor cho_solve(const Tensor& factor, const Tensor& b, const CholeskyOptions& options = {});

struct LuResult {
  Tensor lu;      ///< [..., n, n]: U, and below its diagonal L, whose own diagonal is ones.
  Tensor pivots;  ///< int32 [..., n]: in turn, row i was swapped with row `pivots[i]`.
};

/// The factorisation that `solve` uses, for many systems with one matrix.
LuResult lu_factor(const Tensor& x);

/// Throws IndexError for a pivot that is out of range.
Tensor lu_solve(const LuResult& factors, const Tensor& b);

/// `solve` for the matrix with these three diagonals, in linear time and with pivoting. `main` is
/// [..., n], and the others are [..., n - 1].
Tensor tridiagonal_solve(const Tensor& lower, const Tensor& main, const Tensor& upper,
                         const Tensor& b);

/// The matrix exponential.
Tensor expm(const Tensor& x);

/// The inverse, or NaN for a singular matrix.
Tensor inv(const Tensor& x);

/// The product of `exponent` copies of a square matrix, or of its inverse if that is negative.
Tensor matrix_power(const Tensor& x, Integer exponent);

/// The determinant. Its derivatives hold at singular matrices too.
Tensor det(const Tensor& x);

struct SlogdetResult {
  Tensor sign;
  Tensor logabsdet;
};

/// The determinant as `sign * exp(logabsdet)`: 0 and -inf for a singular matrix.
SlogdetResult slogdet(const Tensor& x);

/// The lower triangular `l` whose product with its transpose is the symmetric part of `x`, or NaN
/// unless that is positive definite.
Tensor cholesky(const Tensor& x, const CholeskyOptions& options = {});

enum class QrMode { reduced, complete };

struct QrOptions {
  QrMode mode = QrMode::reduced;
};

struct QrResult {
  Tensor q;  ///< [..., m, k], with orthonormal columns.
  Tensor r;  ///< [..., k, n], upper triangular.
};

/// Factors [..., m, n]. `k` is `min(m, n)`, or `m` in the complete mode.
QrResult qr(const Tensor& x, const QrOptions& options = {});

struct EighResult {
  Tensor eigenvalues;   ///< [..., n], ascending.
  Tensor eigenvectors;  ///< [..., n, n], one in each column.
};

/// The eigendecomposition of the symmetric part of `x`.
EighResult eigh(const Tensor& x);
Tensor eigvalsh(const Tensor& x);

struct EigResult {
  Tensor eigenvalues;   ///< Complex [..., n], in no particular order.
  Tensor eigenvectors;  ///< Complex [..., n, n], one of length 1 in each column.
};

/// The eigendecomposition of any square matrix. Its derivatives need distinct eigenvalues.
EigResult eig(const Tensor& x);
Tensor eigvals(const Tensor& x);

struct SvdOptions {
  /// Completes `u` and `vh` to square matrices.
  bool full_matrices = true;
};

struct SvdResult {
  Tensor u;   ///< [..., m, m], or [..., m, k] without `full_matrices`.
  Tensor s;   ///< [..., k], descending.
  Tensor vh;  ///< [..., n, n], or [..., k, n] without `full_matrices`.
};

/// The singular value decomposition of [..., m, n], where `k` is `min(m, n)`.
SvdResult svd(const Tensor& x, const SvdOptions& options = {});
Tensor svdvals(const Tensor& x);

struct RankOptions {
  /// Singular values up to `rtol` times the largest count as zero. A tensor broadcasts against the
  /// stack. By default it is `max(m, n)` epsilons of float64, or of float32 for narrower dtypes.
  std::variant<None, Scalar, Tensor> rtol = none;
};

/// The Moore-Penrose pseudoinverse, [..., n, m].
Tensor pinv(const Tensor& x, const RankOptions& options = {});

/// The `x` that minimises the norm of `matmul(a, x) - b`, and of several the shortest. `a` is
/// [..., m, n], and `b` is [m] or [..., m, k].
Tensor lstsq(const Tensor& a, const Tensor& b, const RankOptions& options = {});

/// The int64 number of singular values that do not count as zero.
Tensor matrix_rank(const Tensor& x, const RankOptions& options = {});

struct VectorNormOptions {
  /// Any number but NaN, infinities included. 0 counts the elements that are not zero.
  double ord = 2;
  bool keepdims = false;
};

/// `sum(abs(x)^ord)^(1/ord)` over `axes`, without overflow on the way. Its gradient at 0 is 0.
Tensor vector_norm(const Tensor& x, const Axes& axes = none, const VectorNormOptions& options = {});

template <std::same_as<KeepDims> Keep>
Tensor vector_norm(const Tensor& x, const Axes& axes, Keep keep) {
  return vector_norm(x, axes, {.keepdims = keep.value});
}

struct MatrixNormOptions {
  /// "fro", "nuc", or 1, 2 or infinity with either sign. Anything else is a ValueError.
  std::variant<std::string, Scalar> ord = "fro";
  bool keepdims = false;
};

/// The norm of each matrix.
Tensor matrix_norm(const Tensor& x, const MatrixNormOptions& options = {});

}  // namespace tendril::linalg
