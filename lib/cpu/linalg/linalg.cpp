#include "cpu/linalg/linalg.hpp"

#include <cmath>
#include <new>
#include <numbers>
#include <optional>

#include <absl/functional/function_ref.h>

#include "cpu/linalg/blas.hpp"
#include "cpu/linalg/matrix_stack.hpp"
#include "cpu/runtime/parallel.hpp"
#include "cpu/runtime/thread_limit.hpp"

namespace tendril::detail::cpu {
namespace {

template <class T>
constexpr T kNan = std::numeric_limits<T>::quiet_NaN();

// In multiplications: what a call costs before it does any, what is worth a thread in a stack, and
// what is worth the library's threads within one call.
constexpr double kCallWork = 500;
constexpr double kWorkPerThread = 50'000;
constexpr double kThreadedWork = 4'000'000;

/// Calls `body` with a zero of the C++ type of `dtype`.
template <class Body>
void with_type(DType dtype, const Body& body) {
  if (dtype == float32) {
    body(0.F);
  } else {
    body(0.);
  }
}

int allowed_threads(double work) {
  return work >= kThreadedWork && can_start_threads() ? num_threads() : 1;
}

template <class T>
double factoring_work(const MatrixStack<T>& a) {
  return static_cast<double>(a.area()) * std::min(a.rows, a.columns);
}

std::int64_t grain_for(double work) {
  return static_cast<std::int64_t>(kWorkPerThread / (work + kCallWork));
}

/// Calls `body(begin, end, most_threads)` on ranges of `count` items of `work` each, where one call
/// of the library does at most `most_work`. Short of memory for threads, it uses one.
void for_each_range(std::int64_t count, double work, double most_work,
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
  size = static_cast<int>(std::min<double>(static_cast<double>(wanted) * (1 + 0x1p-22) + 1,
                                           std::numeric_limits<int>::max()));
  const Scratch work(static_cast<std::size_t>(size) * sizeof(T));
  routine(work.as<T>(), &size, &info);
  return info == 0;
}

template <class T>
void factor_lu(const MatrixStack<T>& a, std::int64_t i, int* pivots) {
  if (!a.is_finite(i)) {
    a.spoil(i);
    std::iota(pivots, pivots + a.rows, 1);
  } else if (a.rows > 0) {
    int info = 0;
    routines<T>().getrf(&a.rows, &a.rows, a[i], &a.rows, pivots, &info);
  }
}

template <class T>
bool has_usable_diagonal(const MatrixStack<T>& a, std::int64_t i) {
  for (int k = 0; k < a.rows; ++k) {
    if (a.at(i, k, k) == 0 || std::isnan(a.at(i, k, k))) {
      return false;
    }
  }
  return true;
}

/// Solves in place with matrix `matrix`, for `columns` right-hand sides. False if it is singular.
template <class T>
using Solver = absl::FunctionRef<bool(std::int64_t matrix, T* sides, int columns)>;

/// Neighbours that share a matrix are one block of columns, so they take one call.
template <class T>
void solve_stack(const ArrayView& x, const MatrixStack<T>& a, const ArrayView& b, Solver<T> solve) {
  const MatrixStack<T> sides(x, b);
  const double work = static_cast<double>(a.area()) * sides.columns;
  const double all = work * static_cast<double>(sides.count);
  for_each_range(sides.count, work, all, [&](std::int64_t begin, std::int64_t end, int threads) {
    while (begin < end) {
      const std::int64_t matrix = a.paired_with(x, begin);
      const std::int64_t most = std::min(end - begin, kLongestMatrixSide / sides.columns);
      std::int64_t run = 1;
      while (run < most && a.paired_with(x, begin + run) == matrix) {
        ++run;
      }
      const ThreadLimit limit(std::min(threads, allowed_threads(work * static_cast<double>(run))));
      if (!solve(matrix, sides[begin], static_cast<int>(run * sides.columns))) {
        std::fill(sides[begin], sides[begin + run], kNan<T>);
      }
      begin += run;
    }
  });
  sides.store(x);
}

/// `fraction * 2^exponent`, which no partial product of a diagonal can overflow.
struct Determinant {
  double fraction = 1;
  int exponent = 0;
};

template <class T>
void for_each_determinant(const ArrayView& a,
                          absl::FunctionRef<void(std::int64_t, Determinant)> report) {
  const MatrixStack<T> stack(a, a);
  for_each_matrix(stack, [&](std::int64_t i) {
    const Scratch pivots(static_cast<std::size_t>(stack.rows) * sizeof(int));
    factor_lu(stack, i, pivots.as<int>());
    Determinant product;
    for (int k = 0; k < stack.rows; ++k) {
      int own = 0;
      int carried = 0;
      const double factor = std::frexp(static_cast<double>(stack.at(i, k, k)), &own);
      const double sign = pivots.as<int>()[k] == k + 1 ? 1 : -1;
      product.fraction = std::frexp(product.fraction * factor * sign, &carried);
      product.exponent += std::isfinite(product.fraction) ? own + carried : 0;
    }
    report(i, product.fraction == 0 ? Determinant{0, 0} : product);
  });
}

/// Factors the first `used` columns, shows the triangle to `read_triangle`, then overwrites all
/// columns with those of Q.
template <class T>
bool factor_qr(const MatrixStack<T>& a, std::int64_t i, int used,
               absl::FunctionRef<void()> read_triangle) {
  const Scratch tau(static_cast<std::size_t>(used) * sizeof(T));
  const auto reflect = [&](T* work, const int* size, int* info) {
    routines<T>().geqrf(&a.rows, &used, a[i], &a.rows, tau.as<T>(), work, size, info);
  };
  if (!a.is_finite(i) || (used > 0 && !run_with_workspace<T>(reflect))) {
    return false;
  }
  read_triangle();
  return run_with_workspace<T>([&](T* work, const int* size, int* info) {
    routines<T>().orgqr(&a.rows, &a.columns, &used, a[i], &a.rows, tau.as<T>(), work, size, info);
  });
}

}  // namespace

void lu(const ArrayView& factors, const ArrayView& pivots, const ArrayView& a) {
  if (a.size == 0) {
    return;
  }
  with_type(a.dtype, [&]<class T>(T) {
    const MatrixStack<T> stack(a, a);
    for_each_matrix(stack, [&](std::int64_t i) {
      factor_lu(stack, i, elements<int>(pivots) + i * stack.rows);
    });
    stack.store(factors);
  });
}

void lu_solve(const ArrayView& x, const ArrayView& factors, const ArrayView& pivots,
              const ArrayView& b, bool transpose) {
  if (x.size == 0) {
    return;
  }
  const MatrixStack<int> swaps(pivots, pivots);
  with_type(x.dtype, [&]<class T>(T) {
    const MatrixStack<T> a(factors, factors);
    solve_stack<T>(x, a, b, [&](std::int64_t i, T* sides, int columns) {
      if (!has_usable_diagonal(a, i)) {
        return false;
      }
      int info = 0;
      routines<T>().getrs(transpose ? "T" : "N", &a.rows, &columns, a[i], &a.rows, swaps[i], sides,
                          &a.rows, &info, 1);
      return true;
    });
  });
}

void triangular_solve(const ArrayView& x, const ArrayView& a, const ArrayView& b, bool lower,
                      bool unit_diagonal) {
  if (x.size == 0) {
    return;
  }
  with_type(x.dtype, [&]<class T>(T) {
    const MatrixStack<T> stack(a, a);
    solve_stack<T>(x, stack, b, [&](std::int64_t i, T* sides, int columns) {
      if (!unit_diagonal && !has_usable_diagonal(stack, i)) {
        return false;
      }
      const T one = 1;
      routines<T>().trsm("L", lower ? "L" : "U", "N", unit_diagonal ? "U" : "N", &stack.rows,
                         &columns, &one, stack[i], &stack.rows, sides, &stack.rows, 1, 1, 1, 1);
      return true;
    });
  });
}

void det(const ArrayView& determinant, const ArrayView& a) {
  with_type(a.dtype, [&]<class T>(T) {
    for_each_determinant<T>(a, [&](std::int64_t i, Determinant found) {
      elements<T>(determinant)[i] = static_cast<T>(std::ldexp(found.fraction, found.exponent));
    });
  });
}

void slogdet(const ArrayView& sign, const ArrayView& logarithm, const ArrayView& a) {
  with_type(a.dtype, [&]<class T>(T) {
    for_each_determinant<T>(a, [&](std::int64_t i, Determinant found) {
      const double size = std::abs(found.fraction);
      // A determinant near 1 keeps its exponent, or the two logarithms would cancel.
      const int kept = std::clamp(found.exponent, -64, 64);
      elements<T>(sign)[i] = static_cast<T>(size > 0 ? std::copysign(1, found.fraction) : size);
      elements<T>(logarithm)[i] = static_cast<T>(std::log(std::ldexp(size, kept)) +
                                                 (found.exponent - kept) * std::numbers::ln2);
    });
  });
}

void cholesky(const ArrayView& factor, const ArrayView& a) {
  if (a.size == 0) {
    return;
  }
  with_type(a.dtype, [&]<class T>(T) {
    const MatrixStack<T> stack(a, a);
    for_each_matrix(stack, [&](std::int64_t i) {
      int info = 1;
      if (stack.is_finite(i)) {
        routines<T>().potrf("L", &stack.rows, stack[i], &stack.rows, &info, 1);
      }
      for (int column = 1; column < stack.columns; ++column) {
        std::fill_n(&stack.at(i, 0, column), column, T{0});
      }
      if (info != 0) {
        stack.spoil(i);
      }
    });
    stack.store(factor);
  });
}

void qr(const ArrayView& q, const ArrayView& r, const ArrayView& a) {
  if (a.size == 0) {
    return;
  }
  with_type(a.dtype, [&]<class T>(T) {
    const MatrixStack<T> stack(a, a);
    const MatrixStack<T> triangles(r);
    for_each_matrix(stack, [&](std::int64_t i) {
      const auto read_triangle = [&] {
        std::fill_n(triangles[i], triangles.area(), T{0});
        for (int column = 0; column < stack.columns; ++column) {
          std::copy_n(&stack.at(i, 0, column), column + 1, &triangles.at(i, 0, column));
        }
      };
      if (!factor_qr(stack, i, stack.columns, read_triangle)) {
        stack.spoil(i);
        triangles.spoil(i);
      }
    });
    stack.store(q);
    triangles.store(r);
  });
}

void orthogonal_complement(const ArrayView& rest, const ArrayView& q) {
  if (rest.size == 0) {
    return;
  }
  with_type(q.dtype, [&]<class T>(T) {
    const MatrixStack<T> given(q, q);
    const MatrixStack<T> found(rest);
    const std::array<std::int64_t, 2> shape{given.rows, given.rows};
    const ArrayView one_square{nullptr, shape.data(), nullptr, shape[0] * shape[1], 2, q.dtype, {}};
    for_each_matrix(found, [&](std::int64_t i) {
      const MatrixStack<T> square(one_square);
      T* const added = std::copy_n(given[i], given.area(), square[0]);
      std::fill_n(added, found.area(), T{0});
      if (!factor_qr(square, 0, given.columns, [] {})) {
        square.spoil(0);
      }
      std::copy_n(added, found.area(), found[i]);
    });
    found.store(rest);
  });
}

void eigh(const ArrayView& values, const ArrayView* vectors, const ArrayView& a) {
  if (a.size == 0) {
    return;
  }
  with_type(a.dtype, [&]<class T>(T) {
    const MatrixStack<T> stack(a, a);
    const int n = stack.rows;
    const int integer_count = 3 + 5 * n;
    for_each_matrix(stack, [&](std::int64_t i) {
      T* const spectrum = elements<T>(values) + i * n;
      const Scratch integers(static_cast<std::size_t>(integer_count) * sizeof(int));
      const auto decompose = [&](T* work, const int* size, int* info) {
        routines<T>().syevd(vectors != nullptr ? "V" : "N", "L", &n, stack[i], &n, spectrum, work,
                            size, integers.as<int>(), &integer_count, info, 1, 1);
      };
      if (!stack.is_finite(i) || !run_with_workspace<T>(decompose)) {
        stack.spoil(i);
        std::fill_n(spectrum, n, kNan<T>);
      }
    });
    if (vectors != nullptr) {
      stack.store(*vectors);
    }
  });
}

void svd(const ArrayView* u, const ArrayView& s, const ArrayView* vh, const ArrayView& a) {
  if (a.size == 0) {
    return;
  }
  with_type(a.dtype, [&]<class T>(T) {
    const MatrixStack<T> stack(a, a);
    const int m = stack.rows;
    const int k = std::min(m, stack.columns);
    std::optional<MatrixStack<T>> left;
    std::optional<MatrixStack<T>> right;
    if (u != nullptr) {
      left.emplace(*u);
      right.emplace(*vh);
    }
    for_each_matrix(stack, [&](std::int64_t i) {
      T* const spectrum = elements<T>(s) + i * k;
      const Scratch integers(8 * static_cast<std::size_t>(k) * sizeof(int));
      const auto decompose = [&](T* work, const int* size, int* info) {
        routines<T>().gesdd(left ? "S" : "N", &m, &stack.columns, stack[i], &m, spectrum,
                            left ? (*left)[i] : nullptr, &m, right ? (*right)[i] : nullptr, &k,
                            work, size, integers.as<int>(), info, 1);
      };
      if (!stack.is_finite(i) || !run_with_workspace<T>(decompose)) {
        std::fill_n(spectrum, k, kNan<T>);
        if (left && right) {
          left->spoil(i);
          right->spoil(i);
        }
      }
    });
    if (left && right) {
      left->store(*u);
      right->store(*vh);
    }
  });
}

}  // namespace tendril::detail::cpu
