#pragma once

// How a LAPACK routine is called on a stack of matrices: its type, threads and workspace.

#include <new>
#include <optional>

#include <absl/functional/function_ref.h>

#include "cpu/linalg/blas.hpp"
#include "cpu/linalg/matrix_stack.hpp"
#include "cpu/runtime/parallel.hpp"
#include "cpu/runtime/thread_limit.hpp"

namespace tendril::detail::cpu {

// In multiplications: what a call costs before it does any, what is worth a thread in a stack, and
// what is worth the library's threads within one call.
inline constexpr double kCallWork = 500;
inline constexpr double kWorkPerThread = 50'000;
inline constexpr double kThreadedWork = 4'000'000;

/// Calls `body` with a zero of the C++ type of `dtype`.
template <class Body>
void with_real_type(DType dtype, const Body& body) {
  if (dtype == float32) {
    body(0.F);
  } else {
    body(0.);
  }
}

/// The same for one that may be complex.
template <class Body>
void with_type(DType dtype, const Body& body) {
  if (is_complex(dtype)) {
    with_real_type(component_dtype(dtype), [&]<class R>(R) { body(std::complex<R>()); });
  } else {
    with_real_type(dtype, body);
  }
}

inline int allowed_threads(double work) {
  return work >= kThreadedWork && can_start_threads() ? num_threads() : 1;
}

template <class T>
double factoring_work(const MatrixStack<T>& a) {
  return static_cast<double>(a.area()) * std::min(a.rows, a.columns);
}

inline std::int64_t grain_for(double work) {
  return static_cast<std::int64_t>(kWorkPerThread / (work + kCallWork));
}

/// Calls `body(begin, end, most_threads)` on ranges of `count` items of `work` each, where one call
/// of the library does at most `most_work`. Short of memory for threads, it uses one.
inline void for_each_range(std::int64_t count, double work, double most_work,
                           absl::FunctionRef<void(std::int64_t, std::int64_t, int)> body) {
  std::int64_t grain = grain_for(work);
  int threads = allowed_threads(most_work);
  std::optional<BlasReservation> reservation;
  try {
    reservation.emplace(part_count(count, grain), threads);
  } catch (const std::bad_alloc&) {
    grain = count;
    threads = 1;
    reservation.emplace(1, 1);
  }
  parallel_for(count, grain,
               [&](std::int64_t begin, std::int64_t end) { body(begin, end, threads); });
}

template <class T>
void for_each_matrix(const MatrixStack<T>& a, absl::FunctionRef<void(std::int64_t)> body) {
  const double work = factoring_work(a);
  for_each_range(a.count, work, work, [&](std::int64_t begin, std::int64_t end, int threads) {
    const ThreadLimit limit(std::min(threads, allowed_threads(work)));
    for (std::int64_t i = begin; i < end; ++i) {
      body(i);
    }
  });
}

/// Asks a routine how much workspace it wants, then runs it. True if it succeeds.
template <class T>
bool run_with_workspace(absl::FunctionRef<void(T* work, const int* size, int* info)> routine) {
  T wanted = 0;
  int size = -1;
  int info = 0;
  routine(&wanted, &size, &info);
  // The size comes back as a T, which may have rounded it down.
  size = static_cast<int>(std::min<double>(
      static_cast<double>(std::real(wanted)) * (1 + 0x1p-22) + 1, std::numeric_limits<int>::max()));
  const Scratch work(static_cast<std::size_t>(size) * sizeof(T));
  routine(work.as<T>(), &size, &info);
  return info == 0;
}

}  // namespace tendril::detail::cpu
