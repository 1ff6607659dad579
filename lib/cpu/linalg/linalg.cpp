#include "cpu/linalg/linalg.hpp"

#include <cmath>
#include <numbers>

#include "cpu/linalg/calls.hpp"

namespace tendril::detail::cpu {
namespace {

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
    if (!(std::abs(a.at(i, k, k)) > 0)) {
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
        std::fill(sides[begin], sides[begin + run], not_a_number<T>());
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
  with_real_type(a.dtype, [&]<class T>(T) {
    for_each_determinant<T>(a, [&](std::int64_t i, Determinant found) {
      elements<T>(determinant)[i] = static_cast<T>(std::ldexp(found.fraction, found.exponent));
    });
  });
}

void slogdet(const ArrayView& sign, const ArrayView& logarithm, const ArrayView& a) {
  with_real_type(a.dtype, [&]<class T>(T) {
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

}  // namespace tendril::detail::cpu
