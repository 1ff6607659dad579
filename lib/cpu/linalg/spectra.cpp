// Eigenvalues and singular values.

#include "cpu/linalg/calls.hpp"
#include "cpu/linalg/linalg.hpp"

namespace tendril::detail::cpu {
namespace {

template <class T>
using Real = decltype(std::real(T()));

template <std::floating_point R>
bool find_eigenpairs(int n, std::complex<R>* a, std::complex<R>* values, std::complex<R>* vectors) {
  const Scratch reals(2 * static_cast<std::size_t>(n) * sizeof(R));
  return run_with_workspace<std::complex<R>>(
      [&](std::complex<R>* work, const int* size, int* info) {
        routines<std::complex<R>>().geev("N", "V", &n, a, &n, values, nullptr, &n, vectors, &n,
                                         work, size, reals.as<R>(), info, 1, 1);
      });
}

/// For two conjugate vectors, LAPACK gives the real part of the first and then its imaginary part.
template <std::floating_point R>
bool find_eigenpairs(int n, R* a, std::complex<R>* values, std::complex<R>* vectors) {
  const std::int64_t rows = n;
  const Scratch memory(static_cast<std::size_t>(rows * (rows + 2)) * sizeof(R));
  R* const real = memory.as<R>();
  R* const imaginary = real + rows;
  R* const packed = imaginary + rows;
  if (!run_with_workspace<R>([&](R* work, const int* size, int* info) {
        routines<R>().geev("N", "V", &n, a, &n, real, imaginary, nullptr, &n, packed, &n, work,
                           size, info, 1, 1);
      })) {
    return false;
  }
  for (std::int64_t column = 0; column < rows; ++column) {
    values[column] = {real[column], imaginary[column]};
    for (std::int64_t i = column * rows; i < (column + 1) * rows; ++i) {
      vectors[i] = imaginary[column] < 0
                       ? std::conj(vectors[i - rows])
                       : std::complex<R>(packed[i], imaginary[column] > 0 ? packed[i + rows] : 0);
    }
  }
  return true;
}

}  // namespace

void eig(const ArrayView& values, const ArrayView& vectors, const ArrayView& a) {
  if (a.size == 0) {
    return;
  }
  with_type(a.dtype, [&]<class T>(T) {
    using Complex = std::complex<Real<T>>;
    const MatrixStack<T> stack(a, a);
    const MatrixStack<Complex> found(vectors);
    for_each_matrix(stack, [&](std::int64_t i) {
      Complex* const spectrum = elements<Complex>(values) + i * stack.rows;
      if (!stack.is_finite(i) || !find_eigenpairs(stack.rows, stack[i], spectrum, found[i])) {
        found.spoil(i);
        std::fill_n(spectrum, stack.rows, not_a_number<Complex>());
      }
    });
    found.store(vectors);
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
      auto* const spectrum = elements<Real<T>>(values) + i * n;
      const Scratch integers(static_cast<std::size_t>(integer_count) * sizeof(int));
      const auto decompose = [&](T* work, const int* size, int* info) {
        const char* const job = vectors != nullptr ? "V" : "N";
        if constexpr (ComplexNumber<T>) {
          const int real_count = 1 + 5 * n + 2 * n * n;
          const Scratch reals(static_cast<std::size_t>(real_count) * sizeof(Real<T>));
          routines<T>().syevd(job, "L", &n, stack[i], &n, spectrum, work, size, reals.as<Real<T>>(),
                              &real_count, integers.as<int>(), &integer_count, info, 1, 1);
        } else {
          routines<T>().syevd(job, "L", &n, stack[i], &n, spectrum, work, size, integers.as<int>(),
                              &integer_count, info, 1, 1);
        }
      };
      if (!stack.is_finite(i) || !run_with_workspace<T>(decompose)) {
        stack.spoil(i);
        std::fill_n(spectrum, n, not_a_number<Real<T>>());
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
      auto* const spectrum = elements<Real<T>>(s) + i * k;
      const Scratch integers(8 * static_cast<std::size_t>(k) * sizeof(int));
      const auto decompose = [&](T* work, const int* size, int* info) {
        const auto call = [&](auto*... reals) {
          routines<T>().gesdd(left ? "S" : "N", &m, &stack.columns, stack[i], &m, spectrum,
                              left ? (*left)[i] : nullptr, &m, right ? (*right)[i] : nullptr, &k,
                              work, size, reals..., integers.as<int>(), info, 1);
        };
        if constexpr (ComplexNumber<T>) {
          const std::int64_t real_count = 2 * stack.area() + std::int64_t{k} * (3 * k + 7);
          call(Scratch(static_cast<std::size_t>(real_count) * sizeof(Real<T>)).as<Real<T>>());
        } else {
          call();
        }
      };
      if (!stack.is_finite(i) || !run_with_workspace<T>(decompose)) {
        std::fill_n(spectrum, k, not_a_number<Real<T>>());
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
