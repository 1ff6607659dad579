#pragma once

// Tiles of attention on tensor cores. A block keeps kTile rows of its own in shared memory, 16 for
// each warp, and passes tiles of the other side by them. Its own are queries, except for the
// cotangents of keys and values. Scores stay in registers from one product to the next.

#include <cstdint>
#include <numbers>

#include "cuda/attention_scores.cuh"
#include "cuda/matrix_instructions.cuh"

namespace tendril::detail::gpu::attention::halves {

inline constexpr int kWarpRows = 16;
inline constexpr int kThreads = kTile / kWarpRows * kWarp;
/// So many blocks fit in a multiprocessor with all the registers that a thread can have. Left to
/// itself, the compiler would spill some to fit more.
inline constexpr int kLeastBlocks = 2;

/// A lane's share of its warp's rows: of each 8 columns, two neighbours in each of two rows.
template <int Columns>
struct Fragment {
  float at[Columns / 8][4] = {};

  /// Calls `visit(group, element)` for each index of `at`.
  template <class Visit>
  __device__ __forceinline__ static void for_each(const Visit& visit) {
#pragma unroll
    for (int group = 0; group < Columns / 8; ++group) {
#pragma unroll
      for (int element = 0; element < 4; ++element) {
        visit(group, element);
      }
    }
  }
};

__device__ inline int own_lane() { return thread_in_block() % kWarp; }
__device__ inline int first_row_of_warp() { return thread_in_block() / kWarp * kWarpRows; }

/// Where an element of a Fragment lies among the block's rows, and among the columns.
__device__ inline int row_of(int element) {
  return first_row_of_warp() + own_lane() / 4 + element / 2 * 8;
}

__device__ inline int column_of(int group, int element) {
  return group * 8 + own_lane() % 4 * 2 + element % 2;
}

/// Combines a value of the four lanes that have the same rows.
template <class Combine>
__device__ float across_lanes(float value, const Combine& combine) {
  value = combine(value, shuffle_xor(value, 1));
  return combine(value, shuffle_xor(value, 2));
}

__device__ inline float exponential(float x) {
  constexpr float kLog2OfE = std::numbers::log2e_v<float>;
  return ::exp2f(x * kLog2OfE);
}

/// Rows of vectors in shared memory, with zeros after their ends and after the last.
template <Half T, int Width>
struct Tile {
  /// The padding puts the rows of an 8 by 8 matrix in different banks.
  alignas(kPackBytes) T rows[kTile][Width + kPackLanes<T>];

  /// The whole block must call it together.
  [[gnu::noinline]] __device__ void load(const Stack& stack, Head head, std::int64_t first_row) {
    constexpr int kLanes = kPackLanes<T>;
    const Matrix from = stack.tile(head, first_row);
    const T* first = static_cast<const T*>(from.data) + from.offset;
    const bool is_packed = from.column_stride == 1 &&
                           (from.row_stride | from.columns) % kLanes == 0 &&
                           reinterpret_cast<std::uintptr_t>(first) % kPackBytes == 0;
    if (is_packed) {
#pragma unroll
      for (int turn = 0; turn < kTile * Width / kLanes / kThreads; ++turn) {
        const int at = (turn * kThreads + thread_in_block()) * kLanes;
        const int row = at / Width;
        const int column = at % Width;
        store_pack(&rows[row][column],
                   from.holds(row, column)
                       ? load_pack<kLanes>(first + row * from.row_stride + column)
                       : Pack<T, kLanes>{});
      }
      return;
    }
#pragma unroll 1
    for (int at = thread_in_block(); at < kTile * Width; at += kThreads) {
      const int row = at / Width;
      const int column = at % Width;
      rows[row][column] = from.holds(row, column)
                              ? first[row * from.row_stride + column * from.column_stride]
                              : T{};
    }
  }
};

/// The dot product of each of the warp's rows of `own` with the rows of `other` from `first` on.
template <int Columns, Half T, int Width>
__device__ __forceinline__ Fragment<Columns> dot_products(const Tile<T, Width>& own,
                                                          const Tile<T, Width>& other, int first) {
  const int lane = own_lane();
  Fragment<Columns> products;
#pragma unroll
  for (int term = 0; term < Width; term += 16) {
    std::uint32_t a[4];
    load_matrices<false>(a, &own.rows[first_row_of_warp() + lane % 16][term + lane / 16 * 8]);
#pragma unroll
    for (int group = 0; group < Columns / 8; group += 2) {
      std::uint32_t b[4];
      load_matrices<false>(
          b, &other.rows[first + (group + lane / 16) * 8 + lane % 8][term + lane / 8 % 2 * 8]);
      multiply_add<T>(products.at[group], a, b[0], b[1]);
      multiply_add<T>(products.at[group + 1], a, b[2], b[3]);
    }
  }
  return products;
}

/// Adds `weights`, rounded to the half type, times the rows of `other` from `first` on.
template <int Columns, Half T, int Width>
__device__ __forceinline__ void add_weighted(Fragment<Width>& sums,
                                             const Fragment<Columns>& weights,
                                             const Tile<T, Width>& other, int first) {
  const int lane = own_lane();
#pragma unroll
  for (int term = 0; term < Columns; term += 16) {
    std::uint32_t a[4];
#pragma unroll
    for (int quarter = 0; quarter < 4; ++quarter) {
      const auto& group = weights.at[term / 8 + quarter / 2];
      a[quarter] = same_bits<std::uint32_t>(
          Pack<T, 2>{{convert<T>(group[quarter % 2 * 2]), convert<T>(group[quarter % 2 * 2 + 1])}});
    }
#pragma unroll
    for (int group = 0; group < Width / 8; group += 2) {
      std::uint32_t b[4];
      load_matrices<true>(b, &other.rows[first + term + lane % 16][(group + lane / 16) * 8]);
      multiply_add<T>(sums.at[group], a, b[0], b[1]);
      multiply_add<T>(sums.at[group + 1], a, b[2], b[3]);
    }
  }
}

/// Writes the sums, those of the lane's two rows times a factor each. An absent `to` gets nothing.
template <Half T, int Width>
__device__ __forceinline__ void store_sums(const Matrix& to, const Fragment<Width>& sums,
                                           float upper_factor, float lower_factor) {
  sums.for_each([&](int group, int element) {
    const int row = row_of(element);
    if (const int column = column_of(group, element); to.holds(row, column)) {
      static_cast<T*>(to.data)[to.offset + row * to.row_stride + column * to.column_stride] =
          convert<T>(sums.at[group][element] * (element < 2 ? upper_factor : lower_factor));
    }
  });
}

/// What the rows of a Fragment of scores are.
enum class Own : std::uint8_t { queries, keys };

/// The sum of the biases for the scores from `query` and `key` on, with -inf for what is hidden.
template <int Columns, Own Rows>
__device__ __forceinline__ Fragment<Columns> sum_of_terms(const Problem<float>& problem, Head head,
                                                          std::int64_t query, std::int64_t key) {
  const auto within_tile = [](std::int64_t count) {
    return static_cast<int>(most<std::int64_t>(least<std::int64_t>(count, kTile), -kTile));
  };
  const int queries = within_tile(problem.q.rows - query);
  const int keys = within_tile(problem.k.rows - key);
  const int diagonal = within_tile(query + problem.diagonal - key);
  Fragment<Columns> sums;
  // One bit for each element.
  std::uint32_t inside = 0;
  sums.for_each([&](int group, int element) {
    const int i = Rows == Own::queries ? row_of(element) : column_of(group, element);
    const int j = Rows == Own::queries ? column_of(group, element) : row_of(element);
    inside |= (i < queries && j < keys && j <= i + diagonal ? 1U : 0U) << (4 * group + element);
  });
  std::uint32_t visible = inside;
#pragma unroll 1
  for (std::int64_t number = 0; number < problem.term_count; ++number) {
    const Matrix term = problem.terms[number].tile(head, query);
    const std::int64_t down = Rows == Own::queries ? term.row_stride : term.column_stride;
    const std::int64_t across = Rows == Own::queries ? term.column_stride : term.row_stride;
    const std::int64_t corner =
        term.offset + key * term.column_stride + row_of(0) * down + column_of(0, 0) * across;
    const auto take = [&]<class Stored>(Tag<Stored>) {
      const Stored* first = static_cast<const Stored*>(term.data) + corner;
      sums.for_each([&](int group, int element) {
        if (const std::uint32_t bit = 1U << (4 * group + element); (inside & bit) != 0) {
          const Stored value = first[down * (element / 2) * 8 + (group * 8 + element % 2) * across];
          if constexpr (std::same_as<Stored, bool>) {
            visible &= value ? ~0U : ~bit;
          } else {
            sums.at[group][element] += convert<float>(value);
          }
        }
      });
    };
    switch (term.dtype) {
      case DType::bool_:
        take(Tag<bool>{});
        break;
      case DType::float16:
        take(Tag<Float16>{});
        break;
      case DType::bfloat16:
        take(Tag<BFloat16>{});
        break;
      case DType::float32:
        take(Tag<float>{});
        break;
      default:
        take(Tag<double>{});
    }
  }
  sums.for_each([&](int group, int element) {
    if ((visible >> (4 * group + element) & 1) == 0) {
      sums.at[group][element] = kHidden<float>;
    }
  });
  return sums;
}

/// Turns the sum of the terms into the scores. What is hidden stays so, whatever its key holds.
template <int Columns>
__device__ __forceinline__ void add_products(Fragment<Columns>& scores,
                                             const Fragment<Columns>& products, float scale) {
  scores.for_each([&](int group, int element) {
    float& score = scores.at[group][element];
    score = score == kHidden<float> ? score : ::fma(products.at[group][element], scale, score);
  });
}

/// Calls `use(Tag<T>{}, width)` with the inputs' type and the width of their tiles as a constant.
/// Gives false if there are none.
template <class Use>
bool with_tiles(const Problem<float>& problem, const Use& use) {
  const std::int64_t width = most(problem.q.columns, problem.v.columns);
  if (!kHasMatrixInstructions || itemsize(problem.q.dtype) != 2 || width > 128) {
    return false;
  }
  const auto with_width = [&](auto type) {
    if (width <= 32) {
      use(type, std::integral_constant<int, 32>());
    } else if (width <= 64) {
      use(type, std::integral_constant<int, 64>());
    } else {
      use(type, std::integral_constant<int, 128>());
    }
  };
  problem.q.dtype == DType::float16 ? with_width(Tag<Float16>{}) : with_width(Tag<BFloat16>{});
  return true;
}

}  // namespace tendril::detail::gpu::attention::halves
