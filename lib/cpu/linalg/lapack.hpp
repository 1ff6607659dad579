#pragma once

#include <cstddef>

// LAPACK's Fortran interface. Every distribution has it, whereas Debian's LAPACKE is a package
// apart that may load a second BLAS with threads of its own. Matrices are column-major, and each
// letter's length follows the other arguments.

namespace tendril::detail::cpu::lapack {

using Int = const int*;
using Letter = const char*;
using Length = std::size_t;

template <class T>
using Getrf = void(Int m, Int n, T* a, Int lda, int* pivots, int* info);

template <class T>
using Getrs = void(Letter transpose, Int n, Int columns, const T* a, Int lda, const int* pivots,
                   T* b, Int ldb, int* info, Length);

template <class T>
using Trsm = void(Letter side, Letter triangle, Letter transpose, Letter diagonal, Int m, Int n,
                  const T* alpha, const T* a, Int lda, T* b, Int ldb, Length, Length, Length,
                  Length);

template <class T>
using Potrf = void(Letter triangle, Int n, T* a, Int lda, int* info, Length);

template <class T>
using Geqrf = void(Int m, Int n, T* a, Int lda, T* tau, T* work, Int work_size, int* info);

template <class T>
using Orgqr = void(Int m, Int n, Int k, T* a, Int lda, const T* tau, T* work, Int work_size,
                   int* info);

template <class T>
using Syevd = void(Letter job, Letter triangle, Int n, T* a, Int lda, T* values, T* work,
                   Int work_size, int* integers, Int integer_count, int* info, Length, Length);

template <class T>
using Gesdd = void(Letter job, Int m, Int n, T* a, Int lda, T* s, T* u, Int ldu, T* vt, Int ldvt,
                   T* work, Int work_size, int* integers, int* info, Length);

template <class T>
using Geev = void(Letter left_job, Letter right_job, Int n, T* a, Int lda, T* real, T* imaginary,
                  T* left, Int ldl, T* right, Int ldr, T* work, Int work_size, int* info, Length,
                  Length);

// These are for complex matrices, and have one more workspace, of reals.

template <class T, class R = typename T::value_type>
using Heevd = void(Letter job, Letter triangle, Int n, T* a, Int lda, R* values, T* work,
                   Int work_size, R* reals, Int real_count, int* integers, Int integer_count,
                   int* info, Length, Length);

template <class T, class R = typename T::value_type>
using ComplexGesdd = void(Letter job, Int m, Int n, T* a, Int lda, R* s, T* u, Int ldu, T* vt,
                          Int ldvt, T* work, Int work_size, R* reals, int* integers, int* info,
                          Length);

template <class T, class R = typename T::value_type>
using ComplexGeev = void(Letter left_job, Letter right_job, Int n, T* a, Int lda, T* values,
                         T* left, Int ldl, T* right, Int ldr, T* work, Int work_size, R* reals,
                         int* info, Length, Length);

}  // namespace tendril::detail::cpu::lapack
