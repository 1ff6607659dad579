#include "cpu/matmul_library.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>

#include <cblas.h>
#ifdef TENDRIL_HAS_ONEDNN
#include <oneapi/dnnl/dnnl.h>
#endif

#include "core/pool.hpp"
#include "cpu/parallel.hpp"
#include "cpu/thread_limit.hpp"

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
  int threads;
};

#ifdef TENDRIL_HAS_ONEDNN

// oneDNN reads the operands of a deep, narrow product where they lie. If the terms of its sums are
// whole pages apart, they compete for one set of the cache and it runs at half its speed. That is
// the gradient of a weight with 1024 features, so such terms are copied, a run at a time.
constexpr int kPageElements = 1024;
constexpr int kLineElements = 16;
constexpr int kNarrow = 384;
constexpr int kDeep = 1024;
constexpr int kRunOfTerms = 256;

/// An operand, as the terms that it gives to the sums: rows of `b`, or columns of `a`.
class Terms {
 public:
  Terms(const float* first, std::int64_t step, int width, Layout layout, bool narrow_and_deep)
      : first_(first), step_(step), width_(width), leading_(layout.leading) {
    if (narrow_and_deep && step % kPageElements == 0 && width <= kLargestSize - kLineElements) {
      leading_ = width + kLineElements;
      copy_.emplace(sizeof(float) * kRunOfTerms * static_cast<std::size_t>(leading_));
    }
  }

  bool copied() const { return copy_.has_value(); }
  int leading() const { return leading_; }

  /// Valid until the next call.
  const float* run(std::int64_t begin, std::int64_t count, int parts) const {
    const float* from = first_ + begin * step_;
    if (!copy_) {
      return from;
    }
    auto* to = copy_->as<float>();
    parallel_parts(parts, [&](int part) {
      for (auto i = part_begin(count, parts, part); i < part_begin(count, parts, part + 1); ++i) {
        std::copy_n(from + i * step_, width_, to + i * leading_);
      }
    });
    return to;
  }

 private:
  const float* first_;
  std::int64_t step_;
  int width_;
  int leading_;
  std::optional<Scratch> copy_;
};

#endif

bool gemm(const Product<float>& product, const Sizes& sizes, Layout a, Layout b) {
#ifdef TENDRIL_HAS_ONEDNN
  const bool narrow_and_deep = std::min(sizes.m, sizes.n) < kNarrow && sizes.k >= kDeep;
  const Terms left(product.a.data, product.a.column_stride, sizes.m, a, narrow_and_deep);
  const Terms right(product.b.data, product.b.row_stride, sizes.n, b, narrow_and_deep);
  const std::int64_t run = left.copied() || right.copied() ? kRunOfTerms : product.k;
  for (std::int64_t p = 0; p < product.k; p += run) {
    const std::int64_t count = std::min(run, product.k - p);
    if (dnnl_sgemm(a.letter(), b.letter(), sizes.m, sizes.n, count, 1,
                   left.run(p, count, sizes.threads), left.leading(),
                   right.run(p, count, sizes.threads), right.leading(), p == 0 ? 0 : 1, product.out,
                   sizes.out_leading) != dnnl_success) {
      return false;
    }
  }
  return true;
#else
  cblas_sgemm(CblasRowMajor, a.cblas(), b.cblas(), sizes.m, sizes.n, sizes.k, 1, product.a.data,
              a.leading, product.b.data, b.leading, 0, product.out, sizes.out_leading);
  return true;
#endif
}

bool gemm(const Product<double>& product, const Sizes& sizes, Layout a, Layout b) {
  cblas_dgemm(CblasRowMajor, a.cblas(), b.cblas(), sizes.m, sizes.n, sizes.k, 1, product.a.data,
              a.leading, product.b.data, b.leading, 0, product.out, sizes.out_leading);
  return true;
}

template <class T>
bool try_gemm(const Product<T>& product, int threads) {
  const std::optional<Layout> a = layout_of(product.a, product.m, product.k);
  const std::optional<Layout> b = layout_of(product.b, product.k, product.n);
  if (!a || !b || std::max({product.m, product.n, product.k, product.out_stride}) > kLargestSize) {
    return false;
  }
  const Sizes sizes{static_cast<int>(product.m), static_cast<int>(product.n),
                    static_cast<int>(product.k), static_cast<int>(product.out_stride), threads};
  const ThreadLimit limit(threads);
  return gemm(product, sizes, *a, *b);
}

}  // namespace

bool multiply_in_library(const Product<float>& product, int threads) {
  return try_gemm(product, threads);
}

bool multiply_in_library(const Product<double>& product, int threads) {
  return try_gemm(product, threads);
}

}  // namespace tendril::detail::cpu
