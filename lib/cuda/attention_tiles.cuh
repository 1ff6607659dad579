#pragma once

// What the kernels of attention share. A block works on a square tile of scores, of which each
// thread keeps a small square in registers, and every operand passes through shared memory.

#include <cstdint>
#include <limits>

#include <math.h>  // NOLINT(modernize-deprecated-headers): CUDA's overloads are the global ones.

#include "cuda/indexer.cuh"
#include "cuda/teams.cuh"

namespace tendril::detail::gpu::attention {

/// The threads of a block form a square of this side.
inline constexpr int kSide = 16;
/// The side of a thread's square of scores, and of a block's.
inline constexpr int kOwn = 4;
inline constexpr int kTile = kSide * kOwn;
static_assert(kSide * kSide == kBlock);

/// How many terms of a product are in shared memory at once.
template <class T>
inline constexpr int kChunk = 128 / sizeof(T);

/// How many columns of a result a thread sums, and a block. Wider results take more blocks.
template <class T>
inline constexpr int kOwnColumns = 32 / sizeof(T);
template <class T>
inline constexpr int kSlab = kSide * kOwnColumns<T>;

/// Between rows of a tile in shared memory. The padding spreads a column over the banks.
inline constexpr int kPitch = kTile + kOwn;

template <class T>
inline constexpr std::size_t kSharedBytes =
    kTeamSharedBytes + sizeof(T) * kPitch * (kTile + 2 * kChunk<T>);

template <class T>
inline constexpr T kHidden = -std::numeric_limits<T>::infinity();

template <class T, int Columns = kOwn>
struct Registers {
  T at[kOwn][Columns] = {};
};

template <class T>
using Sums = Registers<T, kOwnColumns<T>>;

/// The first of this thread's rows in a tile, and of its columns of scores.
__device__ inline int own_row() { return thread_in_block() / kSide * kOwn; }
__device__ inline int own_column() { return thread_in_block() % kSide * kOwn; }

template <class Visit>
__device__ __forceinline__ void for_each_own(const Visit& visit) {
#pragma unroll
  for (int i = 0; i < kOwn; ++i) {
#pragma unroll
    for (int j = 0; j < kOwn; ++j) {
      visit(i, j);
    }
  }
}

/// Combines a value of each of the threads that have the same rows.
template <class T, class Combine>
__device__ T across_row(T value, const Combine& combine) {
  return team_reduce(value, kSide, combine);
}

/// Some rows of one head's matrix, which may have any strides.
struct Matrix {
  void* data;
  DType dtype;
  std::int64_t offset;
  std::int64_t row_stride;
  std::int64_t column_stride;
  /// At most kTile.
  int rows;
  std::int64_t columns;

  __device__ bool holds(int row, std::int64_t column) const {
    return row < rows && column < columns;
  }

  /// Gives 0 outside the matrix.
  template <class T>
  __device__ T load(int row, std::int64_t column) const {
    if (!holds(row, column)) {
      return 0;
    }
    const std::int64_t at = offset + row * row_stride + column * column_stride;
    return dtype == DType::float64 ? static_cast<T>(load_as<double>(data, at, dtype))
                                   : load_as<float>(data, at, dtype);
  }

  __device__ bool is_set(int row, std::int64_t column) const {
    return holds(row, column) &&
           static_cast<const bool*>(data)[offset + row * row_stride + column * column_stride];
  }

  /// Does nothing outside the matrix.
  template <class T>
  __device__ void store(int row, std::int64_t column, T value) const {
    if (!holds(row, column)) {
      return;
    }
    const std::int64_t at = offset + row * row_stride + column * column_stride;
    if (dtype == DType::float32) {
      static_cast<float*>(data)[at] = static_cast<float>(value);
    } else if (dtype == DType::float64) {
      static_cast<double*>(data)[at] = value;
    } else if (dtype == DType::float16) {
      static_cast<Float16*>(data)[at] = convert<Float16>(value);
    } else {
      static_cast<BFloat16*>(data)[at] = convert<BFloat16>(value);
    }
  }
};

struct Head {
  std::int64_t entry;
  std::int64_t number;
};

/// A matrix for each head of each batch entry. Without `data` it stands for an absent array.
struct Stack {
  void* data = nullptr;
  DType dtype = DType::float32;
  Indexer<1> entries{};
  std::int64_t head_stride = 0;
  std::int64_t row_stride = 0;
  std::int64_t column_stride = 0;
  std::int64_t rows = 0;
  std::int64_t columns = 0;

  /// Of [..., rows, heads, columns].
  static Stack of_vectors(const View& view) {
    return of(view, view, view.rank - 2, view.rank - 3, view.shape[view.rank - 3],
              view.shape[view.rank - 1]);
  }

  /// Of [..., heads, rows, columns], which broadcasts to the entries of `q` and to this size.
  static Stack of_scores(const View& view, const View& q, std::int64_t rows, std::int64_t columns) {
    return of(view, q, view.rank - 3, view.rank - 2, rows, columns);
  }

  __device__ Matrix tile(Head head, std::int64_t first_row) const {
    return {data,
            dtype,
            entries(head.entry).of[0] + head.number * head_stride + first_row * row_stride,
            row_stride,
            column_stride,
            static_cast<int>(least<std::int64_t>(rows - first_row, kTile)),
            columns};
  }

 private:
  static Stack of(const View& view, const View& q, int head_axis, int row_axis, std::int64_t rows,
                  std::int64_t columns) {
    const auto stride = [&](int axis) { return view.shape[axis] == 1 ? 0 : view.strides[axis]; };
    Walk<1> entries;
    for (int axis = 0; axis < view.rank - 3; ++axis) {
      entries.push(q.shape[axis], {{stride(axis)}});
    }
    return {view.data,
            view.dtype,
            entries.indexer(),
            stride(head_axis),
            stride(row_axis),
            stride(view.rank - 1),
            rows,
            columns};
  }
};

/// Room for a tile of weights, and after it for two chunks of operands.
template <class T>
__device__ T* shared_weights() {
  return reinterpret_cast<T*>(shared_memory<std::byte>() + kTeamSharedBytes);
}

template <class T>
__device__ T* shared_operands() {
  return shared_weights<T>() + kTile * kPitch;
}

template <class T>
__device__ __forceinline__ void load_own(T (&to)[kOwn], const T* from) {
#pragma unroll
  for (int first = 0; first < kOwn; first += kPackLanes<T>) {
    const Pack<T, kPackLanes<T>> pack = load_pack<kPackLanes<T>>(from + first);
#pragma unroll
    for (int lane = 0; lane < kPackLanes<T>; ++lane) {
      to[first + lane] = pack.lanes[lane];
    }
  }
}

// The whole block must call each function below together. Each ends with a barrier.

/// The dot product of each row of `a`, times `scale`, with each row of `b`.
template <class T>
__device__ Registers<T> dot_products(const Matrix& a, T scale, const Matrix& b) {
  T* const left = shared_operands<T>();
  T* const right = left + kChunk<T> * kPitch;
  Registers<T> products;
  for (std::int64_t first = 0; first < a.columns; first += kChunk<T>) {
    const auto depth = static_cast<int>(least<std::int64_t>(a.columns - first, kChunk<T>));
    if (const int term = thread_in_block() % kChunk<T>; term < depth) {
      for (int row = thread_in_block() / kChunk<T>; row < kTile; row += kBlock / kChunk<T>) {
        left[term * kPitch + row] = a.load<T>(row, first + term) * scale;
        right[term * kPitch + row] = b.load<T>(row, first + term);
      }
    }
    __syncthreads();
    for (int term = 0; term < depth && own_row() < a.rows; ++term) {
      T x[kOwn];
      T y[kOwn];
      load_own(x, left + term * kPitch + own_row());
      load_own(y, right + term * kPitch + own_column());
      for_each_own([&](int i, int j) { products.at[i][j] = ::fma(x[i], y[j], products.at[i][j]); });
    }
    __syncthreads();
  }
  return products;
}

/// Which side of a tile of scores a product sums over.
enum class Over : std::uint8_t { keys, queries };

/// Puts the tile in shared memory, with a row for each of `Summed`.
template <Over Summed, class T>
__device__ void share(const Registers<T>& tile) {
  for_each_own([&](int i, int j) {
    const int query = own_row() + i;
    const int key = own_column() + j;
    shared_weights<T>()[Summed == Over::keys ? key * kPitch + query : query * kPitch + key] =
        tile.at[i][j];
  });
  __syncthreads();
}

/// Adds the tile that is shared, times the slab of `x` from `first_column` on.
template <class T>
__device__ void add_weighted(Sums<T>& sums, const Matrix& x, std::int64_t first_column) {
  static_assert(kSlab<T> <= 2 * kPitch);
  T* const slab = shared_operands<T>();
  const auto columns = static_cast<int>(least<std::int64_t>(x.columns - first_column, kSlab<T>));
  const int lane = thread_in_block() % kSide;
  for (int first = 0; first < x.rows; first += kChunk<T>) {
    const int depth = least(x.rows - first, kChunk<T>);
    for (int term = thread_in_block() / kSide; term < depth; term += kSide) {
      for (int column = lane; column < columns; column += kSide) {
        slab[term * kSlab<T> + column] = x.load<T>(first + term, first_column + column);
      }
    }
    __syncthreads();
    for (int term = 0; term < depth && lane < columns; ++term) {
      T weights[kOwn];
      load_own(weights, shared_weights<T>() + (first + term) * kPitch + own_row());
#pragma unroll
      for (int j = 0; j < kOwnColumns<T>; ++j) {
        if (const int column = lane + j * kSide; column < columns) {
          const T element = slab[term * kSlab<T> + column];
#pragma unroll
          for (int i = 0; i < kOwn; ++i) {
            sums.at[i][j] = ::fma(weights[i], element, sums.at[i][j]);
          }
        }
      }
    }
    __syncthreads();
  }
}

/// Writes this thread's sums, each row `i` times `factor(i)`, into a slab of `to`.
template <class T, class Factor>
__device__ void store_sums(const Matrix& to, std::int64_t first_column, const Sums<T>& sums,
                           const Factor& factor) {
#pragma unroll
  for (int i = 0; i < kOwn; ++i) {
#pragma unroll
    for (int j = 0; j < kOwnColumns<T>; ++j) {
      const int column = thread_in_block() % kSide + j * kSide;
      to.store(own_row() + i, first_column + column, sums.at[i][j] * factor(i));
    }
  }
}

/// 1 / `total`, or 0 for a query that sees no key.
template <class T>
__device__ T share_of(T total) {
  return total == 0 ? 0 : 1 / total;
}

}  // namespace tendril::detail::gpu::attention
