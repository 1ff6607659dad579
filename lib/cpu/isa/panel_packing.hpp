#pragma once

// Copies some columns of a matrix of any strides into a panel: rows of whole, adjacent vectors.
// Halves are widened on the way.

#include <algorithm>
#include <cstdint>

#include "cpu/isa/halves.hpp"
#include "cpu/isa/lanes.hpp"
#include "cpu/linalg/matmul_kernels.hpp"

namespace tendril::detail::cpu::isa {

/// The most vectors in a row of a panel.
inline constexpr int kPanelVectors = kRegisterCount >= 32 ? 4 : 2;
static_assert(std::int64_t{kPanelVectors} * kVectorBytes <= kPanelRowBytes);

template <class T>
inline constexpr std::int64_t kPanelWidth = kPanelVectors * kLanes<T>;

// Packing reads a short piece of each row, which the processor does not prefetch by itself.
inline constexpr std::int64_t kPrefetchRows = 8;
inline constexpr std::int64_t kCacheLineBytes = 64;

template <class T, class B>
void pack_rows(T* panel, std::int64_t stride, const B* b, std::int64_t row_stride,
               std::int64_t depth, std::int64_t width) {
  const std::int64_t prefetched = width * kSize<T> >= kCacheLineBytes ? depth - kPrefetchRows : 0;
  const std::int64_t last = (width - 1) / kLanes<T> * kLanes<T>;
  for (std::int64_t p = 0; p < depth; ++p, panel += stride, b += row_stride) {
    if (p < prefetched) {
      for (std::int64_t j = 0; j < kPanelWidth<T> && j < width; j += kCacheLineBytes / kSize<B>) {
        __builtin_prefetch(b + kPrefetchRows * row_stride + j);
      }
    }
#pragma GCC unroll 4
    for (int v = 0; v < kPanelVectors - 1; ++v) {
      if (v * kLanes<T> < last) {
        load_as<T>(b + v * kLanes<T>).store(panel + v * kLanes<T>);
      }
    }
    load_up_to_as<T>(b + last, width - last).store(panel + last);
  }
}

/// Turns a square of kLanes runs into as many rows.
template <class T, class B>
[[gnu::noinline]] void pack_square(T* panel, std::int64_t stride, const B* b,
                                   std::int64_t column_stride) {
  Vector<T> square[kLanes<T>];
#pragma GCC unroll 16
  for (int j = 0; j < kLanes<T>; ++j, b += column_stride) {
    square[j] = load_as<T>(b);
  }
  transpose(square);
#pragma GCC unroll 16
  for (int p = 0; p < kLanes<T>; ++p, panel += stride) {
    square[p].store(panel);
  }
}

/// Writes whole squares, so up to kLanes - 1 rows beyond `depth`.
template <class T, class B>
void pack_columns(T* panel, std::int64_t stride, const B* b, std::int64_t column_stride,
                  std::int64_t depth, std::int64_t width) {
  for (std::int64_t j = 0; j < width; j += kLanes<T>) {
    for (std::int64_t p = 0; p < depth; p += kLanes<T>) {
      T* to = panel + p * stride + j;
      const B* corner = b + j * column_stride + p;
      if (p + kLanes<T> <= depth && j + kLanes<T> <= width) {
        pack_square(to, stride, corner, column_stride);
        continue;
      }
      const std::int64_t lanes = std::min(depth - p, kLanes<T>);
      T padded[kLanes<T> * kLanes<T>];
#pragma GCC unroll 1
      for (std::int64_t run = 0; run < kLanes<T>; ++run) {
        (j + run < width ? load_partial_as<T>(corner + run * column_stride, lanes)
                         : Vector<T>(T{0}))
            .store(padded + run * kLanes<T>);
      }
      pack_square(to, stride, padded, kLanes<T>);
    }
  }
}

/// Copies the corner of `b` into rows of `stride` elements, padded with zeros to whole vectors.
template <class T, class B>
[[gnu::noinline]] void pack(T* panel, std::int64_t stride, const Matrix<B>& b, std::int64_t depth,
                            std::int64_t width) {
  if (b.column_stride == 1) {
    pack_rows(panel, stride, b.data, b.row_stride, depth, width);
  } else if (b.row_stride == 1) {
    pack_columns(panel, stride, b.data, b.column_stride, depth, width);
  } else if constexpr (!Half<B>) {
    for (std::int64_t p = 0; p < depth; ++p, panel += stride) {
      Vector<T>(T{0}).store(panel + (width - 1) / kLanes<T> * kLanes<T>);
      for (std::int64_t j = 0; j < width; ++j) {
        panel[j] = b.data[p * b.row_stride + j * b.column_stride];
      }
    }
  }
}

}  // namespace tendril::detail::cpu::isa
