#pragma once

#include <cstdint>

#include "cpu/runtime/half_types.hpp"

namespace tendril::detail::cpu {

template <class T>
struct Matrix {
  const T* data;
  std::int64_t row_stride;
  std::int64_t column_stride;

  Matrix transposed() const { return {data, column_stride, row_stride}; }

  /// The part that has this element as its top left corner.
  Matrix from(std::int64_t row, std::int64_t column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride};
  }
};

/// `out` [m, n] = `a` [m, k] times `b` [k, n], with no size zero. Each row of `out` is contiguous.
/// Where `T` is float32, the elements of `b` may be halves.
template <class T, class B = T>
struct Product {
  T* out;
  std::int64_t out_stride;
  Matrix<T> a;
  Matrix<B> b;
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
};

/// The kernels take `b` in panels of at most this many rows, of at most this many bytes each.
inline constexpr std::int64_t kPanelDepth = 512;
inline constexpr std::int64_t kPanelRowBytes = 256;
/// A product up to this depth needs room for one panel, and a deeper one for a slab of them.
inline constexpr std::int64_t kStackDepth = 128;
inline constexpr std::int64_t kSlabBytes = std::int64_t{256} << 10;

/// Computes a product on the calling thread. `workspace` has that room, aligned to 64 bytes.
template <class T, class B = T>
using MultiplyKernel = void (*)(const Product<T, B>& product, T* workspace);

/// The micro-kernel alone, for operands that are in cache already. `n` is a whole number of vectors
/// and the rows of `b` are contiguous. With `accumulate` the product is added to `out`.
template <class T>
using PackedMultiplyKernel = void (*)(const Product<T>& product, bool accumulate);

struct MatmulKernels {
  MultiplyKernel<float> float32;
  MultiplyKernel<double> float64;
  /// These need room for a slab at any depth, and the rows or the columns of `b` to be contiguous.
  MultiplyKernel<float, Float16> by_float16;
  MultiplyKernel<float, BFloat16> by_bfloat16;
  PackedMultiplyKernel<float> packed_float32;
  PackedMultiplyKernel<double> packed_float64;
  /// These need the rows of `b` to be contiguous.
  void (*uint32)(const Product<std::uint32_t>& product);
  void (*uint64)(const Product<std::uint64_t>& product);
};

}  // namespace tendril::detail::cpu
