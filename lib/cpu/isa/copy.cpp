#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "cpu/isa/bools.hpp"
#include "cpu/isa/lanes.hpp"
#include "cpu/isa/vector.hpp"
#include "cpu/layout/copy_kernels.hpp"
#include "formulas/comparison.hpp"

namespace tendril::detail::cpu::isa {
namespace {

/// Writes rows of adjacent elements. `source(row, column, count)` gives up to a vector of them.
template <class T, class Source>
void write_rows(T* to, std::int64_t pitch, std::int64_t rows, std::int64_t columns, Source source) {
  constexpr std::int64_t kLanes = Vector<T>::kLanes;
  if (columns < kLanes) {
    // Between packed rows a whole vector is quicker, and later rows overwrite what it spills.
    const std::int64_t last_start = pitch == columns ? rows * columns - kLanes : -1;
    std::int64_t row = 0;
    for (; row * columns <= last_start; ++row) {
      source(row, 0, columns).store(to + row * columns);
    }
    for (; row < rows; ++row) {
      store_partial(to + row * pitch, source(row, 0, columns), columns);
    }
    return;
  }
  // The last vector overlaps the one before it, so there is no tail.
  const std::int64_t last = columns - kLanes;
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t column = 0; column < last; column += kLanes) {
      source(row, column, kLanes).store(to + row * pitch + column);
    }
    source(row, last, kLanes).store(to + row * pitch + last);
  }
}

/// With the step a constant, the compiler loads whole vectors and shuffles them.
template <int Step, class T>
[[gnu::noinline]] void copy_every(T* __restrict to, const T* __restrict from, std::int64_t count) {
  for (std::int64_t index = 0; index < count; ++index) {
    to[index] = from[index * Step];
  }
}

/// Packs columns that lie `pitch` apart, such as the coordinates of points, into rows.
template <int Columns, class T>
[[gnu::noinline]] void interleave(T* __restrict to, const T* __restrict from, std::int64_t pitch,
                                  std::int64_t rows) {
  for (std::int64_t row = 0; row < rows; ++row) {
    for (int column = 0; column < Columns; ++column) {
      to[row * Columns + column] = from[column * pitch + row];
    }
  }
}

template <class T>
[[gnu::noinline]] void copy_one_by_one(T* to, Steps to_steps, const T* from, Steps from_steps,
                                       std::int64_t rows, std::int64_t columns) {
  if (columns < 8 && rows > columns) {
    std::swap(rows, columns);
    std::swap(to_steps.row, to_steps.column);
    std::swap(from_steps.row, from_steps.column);
  }
  for (std::int64_t row = 0; row < rows; ++row) {
    T* target = to + row * to_steps.row;
    const T* source = from + row * from_steps.row;
    if (to_steps.column == 1 && columns >= 2 * kLanes<T> &&
        (from_steps.column == 2 || from_steps.column == -1)) {
      (from_steps.column == 2 ? copy_every<2, T> : copy_every<-1, T>)(target, source, columns);
      continue;
    }
#pragma GCC unroll 4
    for (std::int64_t column = 0; column < columns; ++column) {
      target[column * to_steps.column] = source[column * from_steps.column];
    }
  }
}

/// Transposes a square whose rows are 16 bytes, by interleaving, which every set does well.
template <class T>
void transpose_narrow_square(T* to, std::int64_t to_pitch, const T* from, std::int64_t from_pitch) {
  constexpr int kSide = 16 / sizeof(T);
  using Row = Native<T, kSide>;
  const auto interleave = []<int... Lane>(Row a, Row b, Row* out,
                                          std::integer_sequence<int, Lane...>) {
    out[0] = __builtin_shufflevector(a, b, (Lane / 2 + Lane % 2 * kSide)...);
    out[1] = __builtin_shufflevector(a, b, (Lane / 2 + Lane % 2 * kSide + kSide / 2)...);
  };
  Row rows[kSide];
  for (int row = 0; row < kSide; ++row) {
    std::memcpy(&rows[row], from + row * from_pitch, sizeof(Row));
  }
#pragma GCC unroll 4
  for (int stage = 1; stage < kSide; stage *= 2) {
    Row next[kSide];
#pragma GCC unroll 8
    for (std::ptrdiff_t row = 0; row < kSide / 2; ++row) {
      interleave(rows[row], rows[row + kSide / 2], next + 2 * row,
                 std::make_integer_sequence<int, kSide>{});
    }
#pragma GCC unroll 16
    for (int row = 0; row < kSide; ++row) {
      rows[row] = next[row];
    }
  }
  for (int row = 0; row < kSide; ++row) {
    std::memcpy(to + row * to_pitch, &rows[row], sizeof(Row));
  }
}

template <class T>
void transpose_wide_square(T* to, std::int64_t to_pitch, const T* from, std::int64_t from_pitch) {
  Vector<T> rows[Vector<T>::kLanes];
  for (int row = 0; row < Vector<T>::kLanes; ++row) {
    rows[row] = Vector<T>::load(from + row * from_pitch);
  }
  transpose(rows);
  for (int row = 0; row < Vector<T>::kLanes; ++row) {
    rows[row].store(to + row * to_pitch);
  }
}

/// Covers a matrix of at least Side by Side with squares; those at the far edges overlap others.
template <int Side, auto Square, class T>
[[gnu::flatten, gnu::noinline]] void transpose_by_squares(T* to, std::int64_t to_pitch,
                                                          const T* from, std::int64_t from_pitch,
                                                          std::int64_t rows, std::int64_t columns) {
  for (std::int64_t next_row = 0; next_row < rows; next_row += Side) {
    const std::int64_t row = std::min(next_row, rows - Side);
    for (std::int64_t next_column = 0; next_column < columns; next_column += Side) {
      const std::int64_t column = std::min(next_column, columns - Side);
      Square(to + row * to_pitch + column, to_pitch, from + column * from_pitch + row, from_pitch);
    }
  }
}

/// Four squares whose rows are half a cache line each, so that a line is used whole while it is
/// near.
template <class T>
void transpose_line_square(T* to, std::int64_t to_pitch, const T* from, std::int64_t from_pitch) {
  constexpr int kHalf = Vector<T>::kLanes;
  transpose_wide_square(to, to_pitch, from, from_pitch);
  transpose_wide_square(to + kHalf * to_pitch, to_pitch, from + kHalf, from_pitch);
  from += kHalf * from_pitch;
  to += kHalf;
  transpose_wide_square(to + kHalf * to_pitch, to_pitch, from + kHalf, from_pitch);
  transpose_wide_square(to, to_pitch, from, from_pitch);
}

template <class T>
void copy_matrix(void* target, Steps to_steps, const void* source, Steps from_steps,
                 std::int64_t rows, std::int64_t columns) {
  constexpr int kLanes = Vector<T>::kLanes;
  constexpr int kNarrowSide = 16 / sizeof(T);
  auto* to = static_cast<T*>(target);
  const auto* from = static_cast<const T*>(source);
  const std::int64_t side = std::min(rows, columns);
  const bool is_long = columns >= kLanes;
  const bool is_packed = to_steps.row == columns;
  // Without masked moves, most short rows are quicker element by element.
  const bool by_rows = to_steps.column == 1 && (is_long || kVectorBytes == 64);
  const bool by_vectors = by_rows || (to_steps.column == 1 && is_packed);

  if (by_vectors && !is_long && from_steps.column == 1 && from_steps.row == 0) {
    const Vector<T> repeated = load_partial(from, columns);
    write_rows(to, to_steps.row, rows, columns,
               [=](std::int64_t, std::int64_t, std::int64_t) { return repeated; });
  } else if (by_rows && from_steps.column == 1) {
    write_rows(to, to_steps.row, rows, columns,
               [=](std::int64_t row, std::int64_t column, std::int64_t count) {
                 const T* start = from + row * from_steps.row + column;
                 return count == kLanes ? Vector<T>::load(start) : load_partial(start, count);
               });
  } else if (by_vectors && from_steps.column == 0) {
    write_rows(to, to_steps.row, rows, columns, [=](std::int64_t row, std::int64_t, std::int64_t) {
      return Vector<T>(from[row * from_steps.row]);
    });
  } else if (to_steps.column == 1 && from_steps.row == 1 && side >= kNarrowSide) {
    if constexpr (sizeof(T) >= 4 && kLanes > kNarrowSide) {
      if (kVectorBytes == 32 && side >= std::int64_t{2} * kLanes) {
        transpose_by_squares<2 * kLanes, transpose_line_square<T>>(
            to, to_steps.row, from, from_steps.column, rows, columns);
        return;
      }
      if (side >= kLanes) {
        transpose_by_squares<kLanes, transpose_wide_square<T>>(to, to_steps.row, from,
                                                               from_steps.column, rows, columns);
        return;
      }
    }
    transpose_by_squares<kNarrowSide, transpose_narrow_square<T>>(to, to_steps.row, from,
                                                                  from_steps.column, rows, columns);
  } else if (to_steps.column == 1 && is_packed && from_steps.row == 1 &&
             (columns == 2 || columns == 3)) {
    (columns == 2 ? interleave<2, T> : interleave<3, T>)(to, from, from_steps.column, rows);
  } else {
    copy_one_by_one(to, to_steps, from, from_steps, rows, columns);
  }
}

template <class T>
[[gnu::flatten]] void where(void* target, const void* flags, const void* first, bool a_is_scalar,
                            const void* second, bool b_is_scalar, std::int64_t count) {
  using V = Vector<T>;
  auto* out = static_cast<T*>(target);
  const auto* condition = static_cast<const std::uint8_t*>(flags);
  const auto* a = static_cast<const T*>(first);
  const auto* b = static_cast<const T*>(second);
  std::int64_t index = 0;
  for (; index + V::kLanes <= count; index += V::kLanes) {
    formula::Where{}(load_bools<T>(condition + index, V::kLanes),
                     a_is_scalar ? V(*a) : V::load(a + index),
                     b_is_scalar ? V(*b) : V::load(b + index))
        .store(out + index);
  }
  if (const std::int64_t rest = count - index; rest > 0) {
    store_partial(out + index,
                  formula::Where{}(load_bools<T>(condition + index, rest),
                                   a_is_scalar ? V(*a) : load_partial(a + index, rest),
                                   b_is_scalar ? V(*b) : load_partial(b + index, rest)),
                  rest);
  }
}

}  // namespace

extern constexpr CopyKernels kCopyKernels{
    .matrix = {copy_matrix<std::uint8_t>, copy_matrix<std::uint16_t>, copy_matrix<std::uint32_t>,
               copy_matrix<std::uint64_t>},
    .where = {where<std::uint8_t>, where<std::uint16_t>, where<std::uint32_t>,
              where<std::uint64_t>},
};

}  // namespace tendril::detail::cpu::isa
