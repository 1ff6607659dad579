#pragma once

// Matrix products with so few rows or columns that the lanes had better run along the summed axis.

#include <algorithm>
#include <cstdint>
#include <utility>

#include "cpu/isa/halves.hpp"
#include "cpu/isa/lanes.hpp"
#include "cpu/linalg/matmul_kernels.hpp"

namespace tendril::detail::cpu::isa {

/// The most rows that the smaller side of `Dots` may have.
inline constexpr std::int64_t kFew = 8;

/// How many of those rows are taken together, unless there is only one.
template <class T>
inline constexpr int kFewTogether = std::min(4, Vector<T>::kLanes);

/// The most interleaved rows that shuffles take apart.
inline constexpr int kMostInterleaved = 4;

/// Longer dot products are summed in blocks, which bounds their rounding error.
inline constexpr std::int64_t kDotDepth = 2048;

/// A matrix of more bytes than this is taken to come from beyond the second-level cache.
inline constexpr std::int64_t kDistantBytes = std::int64_t{64} << 10;

/// How far apart to take `together` of `count` rows, so that each is the start of a long stream of
/// memory. The processor fetches several such streams twice as fast as it does neighbouring rows.
/// An odd distance keeps them out of each other's sets in the cache.
inline std::int64_t stream_distance(std::int64_t count, std::int64_t together) {
  const std::int64_t most = count / together;
  return most % 2 == 0 && most > 0 ? most - 1 : most;
}

/// The dot product of row `i` of `many` and row `j` of `few` goes to
/// `out[i * many_step + j * few_step]`. The rows of `many` are contiguous.
template <class T, class Many = T>
struct Dots {
  T* out;
  std::int64_t many_step;
  std::int64_t few_step;
  Matrix<Many> many;
  std::int64_t many_count;
  Matrix<T> few;
  std::int64_t few_count;
};

template <class T, class Many>
T dot(const Many* x, const T* y, std::int64_t depth) {
  const Vector<T> zero(T{0});
  Vector<T> sums[4] = {zero, zero, zero, zero};
  std::int64_t p = 0;
  while (p + 4 * kLanes<T> <= depth) {
#pragma GCC unroll 4
    for (Vector<T>& sum : sums) {
      sum = fma(load_as<T>(x + p), Vector<T>::load(y + p), sum);
      p += kLanes<T>;
    }
  }
  for (; p < depth; p += kLanes<T>) {
    const std::int64_t lanes = std::min(depth - p, kLanes<T>);
    sums[0] = fma(load_up_to_as<T>(x + p, lanes), load_up_to(y + p, lanes), sums[0]);
  }
  return sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

/// One dot product per lane: each of kLanes / Few rows with each of `few` in turn.
template <class T, int Few, class Many>
[[gnu::always_inline]] inline Vector<T> dot_tile(const Many* rows, std::int64_t stride,
                                                 const T* const (&few)[Few], std::int64_t depth) {
  Vector<T> sums[kLanes<T>];
#pragma GCC unroll 16
  for (Vector<T>& sum : sums) {
    sum = T{0};
  }
  const auto step = [&](std::int64_t p, std::int64_t lanes) __attribute__((always_inline)) {
    Vector<T> factors[Few];
#pragma GCC unroll 4
    for (int j = 0; j < Few; ++j) {
      factors[j] = load_up_to(few[j] + p, lanes);
    }
    const Many* row = rows + p;
#pragma GCC unroll 16
    for (int first = 0; first < kLanes<T>; first += Few, row += stride) {
      const Vector<T> elements = load_up_to_as<T>(row, lanes);
#pragma GCC unroll 4
      for (int j = 0; j < Few; ++j) {
        sums[first + j] = fma(elements, factors[j], sums[first + j]);
      }
    }
  };
  const std::int64_t body = depth - depth % kLanes<T>;
  if (body < depth) {
    step(body, depth - body);
  }
  for (std::int64_t p = 0; p < body; p += kLanes<T>) {
    step(p, kLanes<T>);
  }
  return sum_each(sums);
}

/// Needs contiguous rows in `few` too.
template <class T, int Few, class Many>
[[gnu::noinline]] void multiply_dot_block(const Dots<T, Many>& dots, std::int64_t depth,
                                          bool accumulate) {
  constexpr std::int64_t kRows = kLanes<T> / Few;
  const auto put = [&](std::int64_t i, std::int64_t j, T value) {
    T& to = dots.out[i * dots.many_step + j * dots.few_step];
    to = accumulate ? to + value : value;
  };
  const bool is_distant = dots.many_count * depth * kSize<Many> > kDistantBytes;
  const std::int64_t streams = is_distant ? stream_distance(dots.many_count, kRows) : 0;
  const std::int64_t tiles = dots.many_count / kRows;
  for (std::int64_t tile = 0; tile < tiles; ++tile) {
    const std::int64_t i = tile < streams ? tile : tile * kRows;
    const std::int64_t apart = tile < streams ? streams : 1;
    for (std::int64_t j = 0; j < dots.few_count; j += Few) {
      // A short group repeats its last row.
      const std::int64_t count = std::min<std::int64_t>(Few, dots.few_count - j);
      const T* few[Few];
      for (std::int64_t f = 0; f < Few; ++f) {
        few[f] = dots.few.from(j + std::min(f, count - 1), 0).data;
      }
      const Vector<T> sums =
          dot_tile(dots.many.from(i, 0).data, dots.many.row_stride * apart, few, depth);
      if (Few == 1 && dots.many_step * apart == 1) {
        (accumulate ? Vector<T>::load(dots.out + i) + sums : sums).store(dots.out + i);
        continue;
      }
      T values[kLanes<T>];
      sums.store(values);
#pragma GCC unroll 1
      for (std::int64_t f = 0; f < count; ++f) {
#pragma GCC unroll 4
        for (std::int64_t r = 0; r < kRows; ++r) {
          put(i + r * apart, j + f, values[r * Few + f]);
        }
      }
    }
  }
  for (std::int64_t i = tiles * kRows; i < dots.many_count; ++i) {
    for (std::int64_t j = 0; j < dots.few_count; ++j) {
      put(i, j, dot(dots.many.from(i, 0).data, dots.few.from(j, 0).data, depth));
    }
  }
}

/// Takes apart as many whole vectors as there are of interleaved rows, and returns their length.
template <class T, int... Row>
std::int64_t separate(T* to, const T* from, std::int64_t depth,
                      std::integer_sequence<int, Row...> /*rows*/) {
  constexpr int kRows = sizeof...(Row);
  std::int64_t q = 0;
  for (; q + kLanes<T> <= depth; q += kLanes<T>, from += kRows * kLanes<T>) {
    const Vector<T> vectors[]{Vector<T>::load(from + Row * kLanes<T>)...};
    (take_strided<Row, kRows>(vectors).store(to + Row * depth + q), ...);
  }
  return q;
}

/// Copies `count` rows of any strides to adjacent, contiguous ones.
template <class T>
[[gnu::noinline]] void copy_rows(T* to, Matrix<T> from, std::int64_t count, std::int64_t depth) {
  std::int64_t done = 0;
  if (from.row_stride == 1 && from.column_stride == count) {
    if (count == 2) {
      done = separate(to, from.data, depth, std::make_integer_sequence<int, 2>{});
    } else if (count == 3) {
      done = separate(to, from.data, depth, std::make_integer_sequence<int, 3>{});
    } else if (count == kMostInterleaved) {
      done = separate(to, from.data, depth, std::make_integer_sequence<int, kMostInterleaved>{});
    }
  }
  for (std::int64_t j = 0; j < count; ++j) {
    for (std::int64_t q = done; q < depth; ++q) {
      to[j * depth + q] = *from.from(j, q).data;
    }
  }
}

template <class T, class Many = T>
[[gnu::always_inline]] inline void multiply_by_dots(Dots<T, Many> dots, std::int64_t k,
                                                    T* workspace) {
  static_assert(kFew * kDotDepth * kSize<T> <= kPanelDepth * kPanelRowBytes);
  const Matrix<Many> many = dots.many;
  const Matrix<T> few = dots.few;
  for (std::int64_t p = 0; p < k; p += kDotDepth) {
    const std::int64_t depth = std::min(k - p, kDotDepth);
    dots.many = many.from(0, p);
    dots.few = few.from(0, p);
    if (few.column_stride != 1) {
      copy_rows(workspace, dots.few, dots.few_count, depth);
      dots.few = {workspace, depth, 1};
    }
    if (dots.few_count == 1) {
      multiply_dot_block<T, 1>(dots, depth, p > 0);
    } else {
      multiply_dot_block<T, kFewTogether<T>>(dots, depth, p > 0);
    }
  }
}

}  // namespace tendril::detail::cpu::isa
