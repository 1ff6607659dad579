#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <limits>
#include <span>
#include <vector>

#include <tendril/backend/attention_attributes.hpp>

#include "base/pool.hpp"
#include "cpu/attention/attention_kernels.hpp"
#include "cpu/attention/planes.hpp"
#include "cpu/linalg/matmul_kernels.hpp"
#include "cpu/runtime/kernel_table.hpp"
#include "cpu/runtime/parallel.hpp"

namespace tendril::detail::cpu::attention {

/// Starts as zeros, and is aligned to 64 bytes.
template <class T>
using Buffer = PooledVector<T>;

template <class T>
inline constexpr T kHidden = -std::numeric_limits<T>::infinity();

/// The most queries that one copy of a tile of keys serves.
inline constexpr std::int64_t kSpan = 256;

/// The most keys in a tile. With more, a panel's scores and the tile would crowd each other out of
/// the first-level cache.
inline constexpr std::int64_t kTileKeys = 128;

constexpr std::int64_t divide_up(std::int64_t count, std::int64_t step) {
  return (count + step - 1) / step;
}

constexpr std::int64_t round_up(std::int64_t count, std::int64_t step) {
  return divide_up(count, step) * step;
}

/// A row stride of an odd number of cache lines, which spreads a column over the whole cache.
template <class T>
constexpr std::int64_t spread_stride(std::int64_t columns) {
  constexpr std::int64_t kLine = 64 / sizeof(T);
  return (divide_up(columns, kLine) | 1) * kLine;
}

/// Consecutive queries or keys.
struct Range {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  std::int64_t size() const { return end - begin; }
  bool empty() const { return end <= begin; }

  /// Part number `position`, where each has `length` at most.
  Range part(std::int64_t position, std::int64_t length) const {
    return {begin + position * length, std::min(end, begin + (position + 1) * length)};
  }
};

inline double bytes_of(std::span<const ArrayView> arrays) {
  double bytes = 0;
  for (const ArrayView& array : arrays) {
    bytes += static_cast<double>(array.size * itemsize(array.dtype));
  }
  return bytes;
}

/// What the threads of a pass may allocate between them. With the packed terms and the pool's
/// rounding, that stays within twice the size of its inputs and outputs.
inline double spare_bytes(std::span<const ArrayView> inputs, std::span<const ArrayView> outputs) {
  constexpr double kAlwaysSpare = 1 << 20;
  return std::max(1.2 * (bytes_of(inputs) + bytes_of(outputs)), kAlwaysSpare);
}

inline void clear(const ArrayView& dense) {
  if (dense.size > 0) {
    std::memset(dense.data, 0, static_cast<std::size_t>(dense.size * itemsize(dense.dtype)));
  }
}

/// Whether there is any score that the result depends on. `inputs` start with q, k and v.
inline bool has_scores(std::span<const ArrayView> inputs) {
  return inputs[2].size > 0 && inputs[0].shape[inputs[0].rank - 3] > 0 &&
         inputs[0].shape[inputs[0].rank - 2] > 0;
}

/// One call that `has_scores`, computed in `T`.
template <std::floating_point T>
struct Problem {
  /// `inputs` are q, k, v and the terms.
  Problem(std::span<const ArrayView> inputs, const backend::AttentionAttributes& attributes)
      : queries(from_end(inputs[0], 3)),
        keys(from_end(inputs[1], 3)),
        width(from_end(inputs[0], 1)),
        depth(std::max<std::int64_t>(width, 1)),
        value_width(from_end(inputs[2], 1)),
        group(from_end(inputs[0], 2) / from_end(inputs[1], 2)),
        diagonal(attributes.causal ? keys - queries : keys),
        scale(static_cast<T>(attributes.scale)),
        q(Planes::of_vectors(inputs[0])),
        k(Planes::of_vectors(inputs[1], group)),
        v(Planes::of_vectors(inputs[2], group)),
        vector_bytes(bytes_of(inputs.first(3))),
        terms(inputs.subspan(3)) {
    const KernelTable& table = kernels();
    if constexpr (std::same_as<T, float>) {
      loops = table.attention->float32;
      multiply = table.matmul->float32;
      multiply_packed = table.matmul->packed_float32;
    } else {
      loops = table.attention->float64;
      multiply = table.matmul->float64;
      multiply_packed = table.matmul->packed_float64;
    }
  }

  /// How many threads the work pays for, if it comes as so many tasks.
  int threads_for(std::int64_t tasks) const {
    constexpr double kWorkPerThread = 300'000;
    // The softmax costs as much as a greater width, and reading the keys as more queries.
    const double work = static_cast<double>(q.grid().count()) * static_cast<double>(queries + 4) *
                        static_cast<double>(keys) * static_cast<double>(width + value_width + 16);
    const auto most = static_cast<double>(std::min<std::int64_t>(num_threads(), tasks));
    return static_cast<int>(std::clamp<double>(work / kWorkPerThread, 1, most));
  }

  /// About what a thread needs for copies of a span and a tile, and for `columns` of scores.
  double workspace_bytes(std::int64_t span, std::int64_t columns) const {
    const std::int64_t tile = std::min(keys, kTileKeys);
    const std::int64_t elements =
        (span + tile) * (depth + value_width) + 3 * tile * columns + (terms.empty() ? 0 : 2 * keys);
    return static_cast<double>(elements * sizeof(T));
  }

  /// Copies some queries as rows, times the scale.
  void read_queries(T* to, std::int64_t stride, const Index& head, Range range) const {
    copy_plane(plane_of(to, stride), q.at(head).from(range.begin), range.size(), width);
    apply_scale(to, stride, range.size(), width);
  }

  void apply_scale(T* x, std::int64_t stride, std::int64_t rows, std::int64_t columns) const {
    for (T* row = x; row < x + rows * stride; row += stride) {
      std::transform(row, row + columns, row, [factor = scale](T one) { return one * factor; });
    }
  }

  std::int64_t queries;
  std::int64_t keys;
  std::int64_t width;
  /// The width as the products see it, since they need one term at least.
  std::int64_t depth;
  std::int64_t value_width;
  /// How many heads share a key head.
  std::int64_t group;
  /// Query `i` sees the keys up to `i + diagonal`.
  std::int64_t diagonal;
  T scale;
  Planes q;
  Planes k;
  Planes v;
  /// The size of q, k and v together.
  double vector_bytes;
  std::span<const ArrayView> terms;
  AttentionLoops<T> loops{};
  MultiplyKernel<T> multiply = nullptr;
  PackedMultiplyKernel<T> multiply_packed = nullptr;

 private:
  static std::int64_t from_end(const ArrayView& array, int axis) {
    return array.shape[array.rank - axis];
  }
};

/// 1 / `total`, or 0 for a query that sees no key.
template <std::floating_point T>
T share_of(T total) {
  return total == 0 ? 0 : 1 / total;
}

}  // namespace tendril::detail::cpu::attention
