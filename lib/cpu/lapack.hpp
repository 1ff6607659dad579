#pragma once

#include <concepts>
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

extern "C" {
// OpenBLAS's own getrf is a little faster, but gives NaN after a subnormal pivot.
Getrf<float> sgetrf2_;
Getrf<double> dgetrf2_;
Getrs<float> sgetrs_;
Getrs<double> dgetrs_;
Trsm<float> strsm_;
Trsm<double> dtrsm_;
Potrf<float> spotrf_;
Potrf<double> dpotrf_;
Geqrf<float> sgeqrf_;
Geqrf<double> dgeqrf_;
Orgqr<float> sorgqr_;
Orgqr<double> dorgqr_;
Syevd<float> ssyevd_;
Syevd<double> dsyevd_;
Gesdd<float> sgesdd_;
Gesdd<double> dgesdd_;
}

template <std::floating_point T, class Single, class Double>
constexpr auto* choose(Single* for_float, Double* for_double) {
  if constexpr (std::same_as<T, float>) {
    return for_float;
  } else {
    return for_double;
  }
}

template <std::floating_point T>
struct Routines {
  static constexpr Getrf<T>* getrf = choose<T>(sgetrf2_, dgetrf2_);
  static constexpr Getrs<T>* getrs = choose<T>(sgetrs_, dgetrs_);
  static constexpr Trsm<T>* trsm = choose<T>(strsm_, dtrsm_);
  static constexpr Potrf<T>* potrf = choose<T>(spotrf_, dpotrf_);
  static constexpr Geqrf<T>* geqrf = choose<T>(sgeqrf_, dgeqrf_);
  static constexpr Orgqr<T>* orgqr = choose<T>(sorgqr_, dorgqr_);
  static constexpr Syevd<T>* syevd = choose<T>(ssyevd_, dsyevd_);
  static constexpr Gesdd<T>* gesdd = choose<T>(sgesdd_, dgesdd_);
};

}  // namespace tendril::detail::cpu::lapack
