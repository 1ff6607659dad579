#pragma once

#include <cstdint>

#include "base/array_view.hpp"

// LAPACK on stacks of float32, float64 or, but for determinants, complex matrices. Outputs come
// first and are dense; inputs may be strided. A matrix that is not finite never reaches an
// iteration: its results are NaN, as are those of one that LAPACK gives up on.

namespace tendril::detail::cpu {

// LAPACK counts its workspace in 32 bits. It takes some dozens of elements for each row or column,
// and the eigenvalue and singular value routines up to five times the shorter side squared.
inline constexpr std::int64_t kLongestMatrixSide = std::int64_t{1} << 25;
inline constexpr std::int64_t kLargestSpectrum = 20'000;

/// Both triangles of the LU factorisation, and LAPACK's int32 row swaps as [..., n, 1].
void lu(const ArrayView& factors, const ArrayView& pivots, const ArrayView& a);

// For these two the stacks broadcast, and a zero on the diagonal gives NaN.
void lu_solve(const ArrayView& x, const ArrayView& factors, const ArrayView& pivots,
              const ArrayView& b, bool transpose);
void triangular_solve(const ArrayView& x, const ArrayView& a, const ArrayView& b, bool lower,
                      bool unit_diagonal);

void det(const ArrayView& determinant, const ArrayView& a);
void slogdet(const ArrayView& sign, const ArrayView& logarithm, const ArrayView& a);

/// Reads and gives the lower triangle.
void cholesky(const ArrayView& factor, const ArrayView& a);

/// The reduced factorisation of a matrix that is not wide.
void qr(const ArrayView& q, const ArrayView& r, const ArrayView& a);

/// The columns that complete the orthonormal ones of `q` to a square matrix.
void orthogonal_complement(const ArrayView& rest, const ArrayView& q);

/// Reads the lower triangle. `vectors` may be null.
void eigh(const ArrayView& values, const ArrayView* vectors, const ArrayView& a);

/// Both results are complex.
void eig(const ArrayView& values, const ArrayView& vectors, const ArrayView& a);

/// The reduced decomposition. `u` and `vh` may both be null.
void svd(const ArrayView* u, const ArrayView& s, const ArrayView* vh, const ArrayView& a);

}  // namespace tendril::detail::cpu
