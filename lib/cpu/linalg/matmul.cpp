#include "cpu/linalg/matmul.hpp"

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <span>
#include <type_traits>
#include <utility>

#include <tendril/dtype.hpp>

#include "base/pool.hpp"
#include "cpu/linalg/matmul_halves.hpp"
#include "cpu/linalg/matmul_kernels.hpp"
#include "cpu/linalg/matmul_library.hpp"
#include "cpu/linalg/packed.hpp"
#include "cpu/runtime/kernel_table.hpp"
#include "cpu/runtime/odometer.hpp"
#include "cpu/runtime/parallel.hpp"

namespace tendril::detail::cpu {
namespace {

// The least work that pays for a thread, in the unit of `work_of`.
constexpr std::int64_t kWorkPerThread = 200'000;
// Matrices up to this size skip all planning, which could outlast their product.
constexpr std::int64_t kSmallElements = 4096;
// The libraries are ahead once `b` outgrows the second-level cache, unless the product is thin.
constexpr std::int64_t kLibraryElements = std::int64_t{512} * 512;
constexpr std::int64_t kLibrarySize = 48;
// Without AVX-512, oneDNN is no faster up to this size, and half as fast where rows are whole
// pages.
constexpr std::int64_t kOwnFloat32Size = 1024;
constexpr std::int64_t kSmallResult = 256;
constexpr std::int64_t kThinRows = 3;
constexpr std::int64_t kPageBytes = 4096;

template <class T>
constexpr std::int64_t kSize = sizeof(T);

/// Multiply-adds of float32, with an allowance for the memory that a thin product mostly waits on.
template <class T, class B>
double work_of(const Product<T, B>& product) {
  constexpr double kWorkPerElement = 4;
  constexpr double kCost = std::integral<T> ? 8 : std::same_as<T, double> ? 2 : 1;
  const auto m = static_cast<double>(product.m);
  const auto n = static_cast<double>(product.n);
  const auto k = static_cast<double>(product.k);
  constexpr double kWorkToStart = 400;
  return kWorkToStart + kCost * (m * n * k + kWorkPerElement * (m * k + k * n + m * n));
}

template <class T, class B>
[[gnu::noinline]] void multiply_with_scratch(MultiplyKernel<T, B> kernel,
                                             const Product<T, B>& product) {
  const Scratch panel(kSlabBytes);
  kernel(product, panel.as<T>());
}

template <std::floating_point T>
[[gnu::always_inline]] inline void multiply_serially(const Product<T>& product) {
  MultiplyKernel<T> kernel = nullptr;
  if constexpr (std::same_as<T, float>) {
    kernel = kernels().matmul->float32;
  } else {
    kernel = kernels().matmul->float64;
  }
  if (product.k <= kStackDepth) {
    alignas(64) T panel[kStackDepth * kPanelRowBytes / sizeof(T)];
    kernel(product, panel);
  } else {
    multiply_with_scratch(kernel, product);
  }
}

template <Half B>
void multiply_serially(const Product<float, B>& product) {
  const MatmulKernels& table = *kernels().matmul;
  multiply_with_scratch(
      std::get<MultiplyKernel<float, B>>(std::pair(table.by_float16, table.by_bfloat16)), product);
}

/// Signed integers come here too: in two's complement their wrapped products have the same bits.
template <std::unsigned_integral T>
void multiply_serially(const Product<T>& product) {
  // Narrower types would be promoted to int, which may not overflow.
  using Wide = std::common_type_t<T, unsigned>;
  const auto [out, out_stride, a, b, m, n, k] = product;
  if constexpr (sizeof(T) >= 4) {
    if (n >= 8 && b.column_stride == 1) {
      const MatmulKernels& table = *kernels().matmul;
      return std::get<sizeof(T) / 8>(std::pair(table.uint32, table.uint64))(product);
    }
  }
  const bool along_rows = n > 1 && std::abs(b.column_stride) <= std::abs(b.row_stride);
  for (std::int64_t i = 0; i < m; ++i) {
    const T* a_row = a.data + i * a.row_stride;
    T* out_row = out + i * out_stride;
    if (along_rows) {
      std::fill_n(out_row, n, T{0});
      for (std::int64_t p = 0; p < k; ++p) {
        const Wide factor = a_row[p * a.column_stride];
        const T* b_row = b.data + p * b.row_stride;
        for (std::int64_t j = 0; j < n; ++j) {
          out_row[j] = static_cast<T>(out_row[j] + factor * b_row[j * b.column_stride]);
        }
      }
      continue;
    }
    for (std::int64_t j = 0; j < n; ++j) {
      Wide sum = 0;
      for (std::int64_t p = 0; p < k; ++p) {
        sum += Wide{a_row[p * a.column_stride]} * b.data[p * b.row_stride + j * b.column_stride];
      }
      out_row[j] = static_cast<T>(sum);
    }
  }
}

/// For a batch of products so small that choosing a kernel would take longer than each.
template <class T, int Depth>
void multiply_tiny(const Product<T>& product) {
  const auto [out, out_stride, a, b, m, n, k] = product;
  for (std::int64_t i = 0; i < m; ++i) {
    T row[Depth];
    for (int p = 0; p < Depth; ++p) {
      row[p] = *a.from(i, p).data;
    }
#pragma GCC unroll 1
    for (std::int64_t j = 0; j < n; ++j) {
      T sum = 0;
      for (int p = 0; p < Depth; ++p) {
        sum += row[p] * *b.from(p, j).data;
      }
      out[i * out_stride + j] = sum;
    }
  }
}

/// Null if the product is not that small.
template <class T, class B>
auto tiny_kernel(const Product<T, B>& product) -> void (*)(const Product<T, B>&) {
  if constexpr (std::floating_point<B>) {
    constexpr std::array kByDepth{multiply_tiny<T, 1>, multiply_tiny<T, 2>, multiply_tiny<T, 3>,
                                  multiply_tiny<T, 4>};
    if (product.k <= std::ssize(kByDepth) && product.m * product.n <= 9) {
      return kByDepth[product.k - 1];
    }
  }
  return nullptr;
}

/// Cuts the result into a grid of blocks, one per thread, so that no thread waits for another.
template <class T, class B>
void multiply_in_parts(const Product<T, B>& product, int most_parts) {
  // Whole panels, except for so few rows that there are none.
  const std::int64_t column_group = (product.m <= kThinRows ? 64 : kPanelRowBytes) / kSize<T>;
  const std::int64_t groups = (product.n + column_group - 1) / column_group;

  // Each block packs or fetches its own operands, which costs as much as so many more rows or
  // columns.
  constexpr std::int64_t kPacking = 8;
  int row_parts = 1;
  int column_parts = 1;
  std::int64_t least_cost = (product.m + kPacking) * (product.n + kPacking);
  for (int across = 1; across <= most_parts && across <= groups; ++across) {
    const auto down = static_cast<int>(std::min<std::int64_t>(most_parts / across, product.m));
    const std::int64_t width = std::min((groups + across - 1) / across * column_group, product.n);
    const std::int64_t cost = ((product.m + down - 1) / down + kPacking) * (width + kPacking);
    if (cost < least_cost) {
      least_cost = cost;
      row_parts = down;
      column_parts = across;
    }
  }

  parallel_parts(row_parts * column_parts, [&](int part) {
    const int down = part / column_parts;
    const int across = part % column_parts;
    const std::int64_t top = part_begin(product.m, row_parts, down);
    const std::int64_t left = part_begin(groups, column_parts, across) * column_group;
    const std::int64_t right = part_begin(groups, column_parts, across + 1) * column_group;
    Product<T, B> block = product;
    block.out += top * product.out_stride + left;
    block.a.data += top * product.a.row_stride;
    block.b.data += left * product.b.column_stride;
    block.m = part_begin(product.m, row_parts, down + 1) - top;
    block.n = std::min(right, product.n) - left;
    multiply_serially(block);
  });
}

int threads_for(double work) {
  return static_cast<int>(std::clamp<double>(work / kWorkPerThread, 1, num_threads()));
}

/// Gives each thread some terms of every sum, where the result is too small to share.
template <class T, class B>
void multiply_by_depth(const Product<T, B>& product, int parts) {
  const std::int64_t size = product.m * product.n;
  const std::int64_t pitch = size + kPanelRowBytes;
  const Scratch memory(static_cast<std::size_t>(parts * pitch) * sizeof(T));
  T* const sums = memory.as<T>();
  parallel_parts(parts, [&](int part) {
    const std::int64_t first = part_begin(product.k, parts, part);
    multiply_serially(Product<T, B>{sums + part * pitch, product.n, product.a.from(0, first),
                                    product.b.from(first, 0), product.m, product.n,
                                    part_begin(product.k, parts, part + 1) - first});
  });
  for (int part = 1; part < parts; ++part) {
    std::transform(sums, sums + size, sums + part * pitch, sums, std::plus<T>());
  }
  for (std::int64_t i = 0; i < product.m; ++i) {
    std::copy_n(sums + i * product.n, product.n, product.out + i * product.out_stride);
  }
}

/// A thin product waits for the memory of `b`, so each thread should read whole lines of it.
template <class T, class B>
bool suits_depth(const Product<T, B>& product, int threads) {
  const auto& [out, out_stride, a, b, m, n, k] = product;
  if (m <= kThinRows && b.row_stride == 1 && n * kSize<T> >= 64 * std::int64_t{threads}) {
    return false;
  }
  const bool has_short_rows = b.column_stride == 1 && n * kSize<B> <= kPageBytes * threads;
  return (m <= kThinRows && has_short_rows && k >= 64 * m * threads) ||
         (m * n <= kSmallResult && k >= threads);
}

template <std::floating_point T>
bool suits_library(const Product<T>& product) {
  const std::int64_t least = std::min({product.m, product.n, product.k});
  return least >= kLibrarySize && product.k * product.n >= kLibraryElements &&
         (std::same_as<T, double> || kernels().name == "avx512" || least > kOwnFloat32Size);
}

template <class T, class B>
void multiply(const Product<T, B>& product, int threads) {
  if constexpr (std::floating_point<B>) {
    if (suits_library(product) && multiply_in_library(product, can_start_threads() ? threads : 1)) {
      return;
    }
  }
  if (threads > 1 && suits_depth(product, threads)) {
    multiply_by_depth(product, threads);
  } else if (threads > 1) {
    multiply_in_parts(product, threads);
  } else {
    multiply_serially(product);
  }
}

template <class T>
Matrix<T> matrix_of(const ArrayView& view) {
  return {reinterpret_cast<const T*>(view.data), view.strides[view.rank - 2],
          view.strides[view.rank - 1]};
}

/// The stride of `view` along the axis that lies `from_end` before its last.
std::int64_t broadcast_stride(const ArrayView& view, int from_end) {
  const int axis = view.rank - 1 - from_end;
  return axis < 0 || view.shape[axis] == 1 ? 0 : view.strides[axis];
}

/// Steps through `a` and `b`.
using BatchLoop = Odometer<2>::Loop;

/// Makes a batch axis part of the product, if one operand is shared along it and the rows of the
/// other continue evenly.
template <class T, class B>
bool absorb(Product<T, B>& product, std::span<BatchLoop> loops) {
  const std::array<std::int64_t, 2>& steps = loops.back().steps;
  if constexpr (std::same_as<T, B>) {
    if (product.n == 1 && steps[0] == 0 && steps[1] != 0) {
      // A column has the memory of a row, so the transposed product will do, and that shares its
      // `b`.
      product = {product.out, product.m, product.b.transposed(), product.a.transposed(), 1,
                 product.m,   product.k};
      for (BatchLoop& loop : loops) {
        std::swap(loop.steps[0], loop.steps[1]);
      }
    }
  }
  if (steps[1] != 0 || (product.m > 1 && steps[0] != product.m * product.a.row_stride)) {
    return false;
  }
  if (product.m == 1) {
    product.a.row_stride = steps[0];
  }
  product.m *= loops.back().count;
  return true;
}

template <class T, class B>
[[gnu::noinline]] void multiply_batches(Product<T, B> product, const ArrayView& out,
                                        const ArrayView& a, const ArrayView& b) {
  std::array<BatchLoop, kMaxRank> storage;
  std::size_t rank = 0;
  for (int from_end = out.rank - 1; from_end >= 2; --from_end) {
    if (const std::int64_t count = out.shape[out.rank - 1 - from_end]; count > 1) {
      storage[rank++] = {count, {broadcast_stride(a, from_end), broadcast_stride(b, from_end)}};
    }
  }
  while (rank > 0 && absorb(product, std::span(storage.data(), rank))) {
    --rank;
  }
  const std::span<const BatchLoop> loops(storage.data(), rank);
  std::int64_t count = 1;
  for (const BatchLoop& loop : loops) {
    count *= loop.count;
  }

  const auto multiply_range = [&](std::int64_t begin, std::int64_t end, int threads) {
    Odometer<2> odometer(loops, begin);
    const auto tiny = count > 1 ? tiny_kernel(product) : nullptr;
    Product<T, B> one = product;
    for (std::int64_t i = begin; i < end; ++i, odometer.advance()) {
      one.out = product.out + i * product.m * product.n;
      one.a.data = product.a.data + odometer.offset(0);
      one.b.data = product.b.data + odometer.offset(1);
      tiny != nullptr ? tiny(one) : multiply(one, threads);
    }
  };
  // Threads take whole products as far as those go round evenly, and share each of the rest.
  const double work = work_of(product);
  const auto parts = static_cast<int>(
      std::min<std::int64_t>(threads_for(work * static_cast<double>(count)), count));
  const int threads_each = threads_for(work);
  const std::int64_t shared = threads_each <= 1 ? 0 : threads_each > count ? count : count % parts;
  if (const std::int64_t whole = count - shared; whole > 0) {
    parallel_parts(parts, [&](int part) {
      multiply_range(part_begin(whole, parts, part), part_begin(whole, parts, part + 1), 1);
    });
  }
  if (shared > 0) {
    multiply_range(count - shared, count, threads_each);
  }
}

template <class T, class B = T>
void multiply_views(const ArrayView& out, const ArrayView& a, const ArrayView& b) {
  const std::int64_t n = out.shape[out.rank - 1];
  const Product<T, B> product{
      reinterpret_cast<T*>(out.data), n, matrix_of<T>(a),    matrix_of<B>(b),
      out.shape[out.rank - 2],        n, a.shape[a.rank - 1]};
  const bool small = std::max({out.size, a.size, b.size}) <= kSmallElements;
  if (out.rank == 2 && small) {
    multiply_serially(product);
  } else {
    multiply_batches(product, out, a, b);
  }
}

/// Whether neighbours in memory belong to different matrices, as the channels of an image do. Each
/// product would then use one element of every cache line.
bool is_interleaved(const ArrayView& view) {
  if (view.size <= kSmallElements ||
      std::min(std::abs(broadcast_stride(view, 0)), std::abs(broadcast_stride(view, 1))) <= 1) {
    return false;
  }
  for (int from_end = 2; from_end < view.rank; ++from_end) {
    if (broadcast_stride(view, from_end) == 1) {
      return true;
    }
  }
  return false;
}

[[gnu::noinline]] void multiply_interleaved(const ArrayView& out, const ArrayView& a,
                                            const ArrayView& b) {
  if (is_interleaved(a)) {
    matmul(out, Packed(a, a.dtype).filled(), b);
  } else {
    matmul(out, a, Packed(b, b.dtype).filled());
  }
}

}  // namespace

void multiply_by_halves(const ArrayView& out, const ArrayView& a, const ArrayView& b) {
  (b.dtype == float16 ? multiply_views<float, Float16> : multiply_views<float, BFloat16>)(out, a,
                                                                                          b);
}

void matmul(const ArrayView& out, const ArrayView& a, const ArrayView& b) {
  if (out.size == 0) {
    return;
  }
  if (a.shape[a.rank - 1] == 0) {
    std::memset(out.data, 0, static_cast<std::size_t>(out.size * itemsize(out.dtype)));
  } else if (out.rank > 2 && (is_interleaved(a) || is_interleaved(b))) {
    multiply_interleaved(out, a, b);
  } else if (a.dtype == float32 && b.dtype == float32) {
    multiply_views<float>(out, a, b);
  } else if (out.dtype == float64) {
    multiply_views<double>(out, a, b);
  } else if (is_floating(out.dtype)) {
    matmul_with_halves(out, a, b);
  } else if (itemsize(out.dtype) == 1) {
    multiply_views<std::uint8_t>(out, a, b);
  } else if (itemsize(out.dtype) == 2) {
    multiply_views<std::uint16_t>(out, a, b);
  } else if (itemsize(out.dtype) == 4) {
    multiply_views<std::uint32_t>(out, a, b);
  } else {
    multiply_views<std::uint64_t>(out, a, b);
  }
}

}  // namespace tendril::detail::cpu
