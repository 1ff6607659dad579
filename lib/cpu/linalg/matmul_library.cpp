#include "cpu/linalg/matmul_library.hpp"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <new>
#include <optional>

#ifdef TENDRIL_HAS_ONEDNN
#include <oneapi/dnnl/dnnl.h>
#endif

#include "cpu/linalg/blas.hpp"
#include "cpu/runtime/thread_limit.hpp"

namespace tendril::detail::cpu {
namespace {

constexpr std::int64_t kLargestSize = std::numeric_limits<int>::max();

/// A matrix as BLAS describes it.
struct Layout {
  bool transposed;
  int leading;

  CBLAS_TRANSPOSE cblas() const { return transposed ? CblasTrans : CblasNoTrans; }
  char letter() const { return transposed ? 'T' : 'N'; }
};

template <class T>
std::optional<Layout> layout_of(const Matrix<T>& matrix, std::int64_t rows, std::int64_t columns) {
  const bool transposed = matrix.column_stride != 1;
  const std::int64_t inner = transposed ? matrix.row_stride : matrix.column_stride;
  const std::int64_t leading = transposed ? matrix.column_stride : matrix.row_stride;
  if (inner != 1 || leading < (transposed ? rows : columns) || leading > kLargestSize) {
    return std::nullopt;
  }
  return Layout{transposed, static_cast<int>(leading)};
}

struct Sizes {
  int m;
  int n;
  int k;
  int out_leading;
};

template <class T>
bool gemm(const Product<T>& product, const Sizes& sizes, Layout a, Layout b, int threads) {
  try {
    const BlasReservation reservation(1, threads);
    routines<T>().gemm(CblasRowMajor, a.cblas(), b.cblas(), sizes.m, sizes.n, sizes.k, 1,
                       product.a.data, a.leading, product.b.data, b.leading, 0, product.out,
                       sizes.out_leading);
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

#ifdef TENDRIL_HAS_ONEDNN
bool gemm(const Product<float>& product, const Sizes& sizes, Layout a, Layout b, int /*threads*/) {
  return dnnl_sgemm(a.letter(), b.letter(), sizes.m, sizes.n, sizes.k, 1, product.a.data, a.leading,
                    product.b.data, b.leading, 0, product.out, sizes.out_leading) == dnnl_success;
}
#endif

template <class T>
bool try_gemm(const Product<T>& product, int threads) {
  const std::optional<Layout> a = layout_of(product.a, product.m, product.k);
  const std::optional<Layout> b = layout_of(product.b, product.k, product.n);
  if (!a || !b || std::max({product.m, product.n, product.k, product.out_stride}) > kLargestSize) {
    return false;
  }
  const Sizes sizes{static_cast<int>(product.m), static_cast<int>(product.n),
                    static_cast<int>(product.k), static_cast<int>(product.out_stride)};
  const ThreadLimit limit(threads);
  return gemm(product, sizes, *a, *b, threads);
}

}  // namespace

bool multiply_in_library(const Product<float>& product, int threads) {
  return try_gemm(product, threads);
}

bool multiply_in_library(const Product<double>& product, int threads) {
  return try_gemm(product, threads);
}

}  // namespace tendril::detail::cpu
