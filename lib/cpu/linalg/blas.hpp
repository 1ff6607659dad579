#pragma once

// The BLAS and LAPACK, which are loaded when they are first needed.
//
// Note [OpenBLAS's buffers]. OpenBLAS maps a large buffer for each thread of its team when it is
// loaded or the team grows, and one for each call in progress. It keeps them all for reuse. If the
// system refuses one, it tries again for ever. So it is loaded only where there is room, and is
// made to map its buffers ahead of the calls that need them, each after a check for room.

#include <complex>
#include <concepts>
#include <type_traits>

#include <cblas.h>

#include <tendril/dtype.hpp>

#include "cpu/linalg/lapack.hpp"

namespace tendril::detail::cpu {

template <class T>
concept LapackElement = std::floating_point<T> || ComplexNumber<T>;

/// Those that real and complex matrices call alike.
template <LapackElement T>
struct SolvingRoutines {
  lapack::Getrf<T>* getrf;
  lapack::Getrs<T>* getrs;
  lapack::Trsm<T>* trsm;
  lapack::Potrf<T>* potrf;
  lapack::Geqrf<T>* geqrf;
  lapack::Orgqr<T>* orgqr;
};

template <LapackElement T>
struct Routines : SolvingRoutines<T> {
  std::conditional_t<std::same_as<T, float>, decltype(&cblas_sgemm), decltype(&cblas_dgemm)> gemm;
  lapack::Syevd<T>* syevd;
  lapack::Gesdd<T>* gesdd;
  lapack::Geev<T>* geev;
};

template <std::floating_point R>
struct Routines<std::complex<R>> : SolvingRoutines<std::complex<R>> {
  lapack::Heevd<std::complex<R>>* syevd;
  lapack::ComplexGesdd<std::complex<R>>* gesdd;
  lapack::ComplexGeev<std::complex<R>>* geev;
};

/// To be called only while a BlasReservation covers the calling thread.
template <LapackElement T>
const Routines<T>& routines();

/// Until its end, `callers` threads may each be in a routine, whose team has at most `threads`.
/// Throws `std::bad_alloc` if there is no memory for that, and Error if the library is missing.
class BlasReservation {
 public:
  BlasReservation(int callers, int threads);
  BlasReservation(const BlasReservation&) = delete;
  BlasReservation& operator=(const BlasReservation&) = delete;
  ~BlasReservation();

 private:
  int callers_;
};

}  // namespace tendril::detail::cpu
