#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <utility>

#include "cpu/isa/dot_products.hpp"
#include "cpu/isa/lanes.hpp"
#include "cpu/isa/panel_packing.hpp"
#include "cpu/linalg/matmul_kernels.hpp"

namespace tendril::detail::cpu::isa {
namespace {

// A tile of the result stays in registers, beside one row of the panel and one element of `a`.
constexpr int kMostTileRows = 8;
constexpr int tile_rows(int vectors) { return vectors == kPanelVectors ? 6 : kMostTileRows; }
// A number of rows that tiles of either height fill.
constexpr std::int64_t kWholeTiles = 24;

// A `b` that spans no more than this stays in the first-level cache as it lies.
constexpr std::int64_t kCompactBytes = std::int64_t{32} << 10;
// The block of `a` that meets panel after panel has to stay in the second-level cache.
constexpr std::int64_t kBlockBytes = std::int64_t{512} << 10;
constexpr std::int64_t kSlabDepth = 256;
constexpr std::int64_t kShallowDepth = 8;
static_assert(kPanelDepth * kPanelRowBytes <= kSlabBytes);
// Up to this many rows of `a` do not pay for packing `b`, which is then read where it lies, no more
// rows at a time than the processor can prefetch side by side.
constexpr std::int64_t kMostStreamingRows = 32;
constexpr std::int64_t kStreamedRows = 32;
// Up to this many are not even worth a tile, least of all one that is a single cache line wide.
constexpr std::int64_t kMostSeparateRows = kVectorBytes == 64 ? 1 : 3;

/// Some columns of `b`, in rows that may be read as whole vectors, and how they meet the result.
template <class T>
struct Panel {
  const T* data;
  std::int64_t stride;
  std::int64_t depth;
  std::int64_t a_row_stride;
  std::int64_t a_column_stride;
  std::int64_t out_stride;
  std::int64_t last_lanes;  ///< How much of the last vector of a row belongs to the result.
  bool accumulate;
};

/// Out of line, so that no tile has to keep its sums safe from a partial store.
template <class T>
[[gnu::noinline]] void store_edge(const Panel<T>& panel, T* out, const Vector<T>* sums, int rows) {
  const std::int64_t lanes = panel.last_lanes;
  const std::int64_t stride = panel.out_stride;
  const bool accumulate = panel.accumulate;
  for (int r = 0; r < rows; ++r, out += stride) {
    store_partial(out, accumulate ? load_partial(out, lanes) + sums[r] : sums[r], lanes);
  }
}

template <class T, int Rows, int Vectors>
[[gnu::always_inline]] inline void store_tile(const Panel<T>& panel, T* out,
                                              Vector<T> (&sums)[Rows][Vectors]) {
  const bool whole = panel.last_lanes == kLanes<T>;
  const bool accumulate = panel.accumulate;
  const std::int64_t stride = panel.out_stride;
  Vector<T> edge[Rows];
  T* row = out;
#pragma GCC unroll 8
  for (int r = 0; r < Rows; ++r, row += stride) {
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
      T* to = row + v * kLanes<T>;
      if (v == Vectors - 1 && !whole) {
        edge[r] = sums[r][v];
      } else {
        (accumulate ? Vector<T>::load(to) + sums[r][v] : sums[r][v]).store(to);
      }
    }
  }
  if (!whole) {
    store_edge(panel, out + (Vectors - 1) * kLanes<T>, edge, Rows);
  }
}

/// The micro-kernel: `count` tiles of the result, one below the other.
template <class T, int Rows, int Vectors>
void multiply_tiles(const Panel<T>& panel, const T* a, T* out, std::int64_t count) {
  const std::int64_t row_stride = panel.a_row_stride;
  const std::int64_t column_stride = panel.a_column_stride;
  const std::int64_t panel_stride = panel.stride;
  for (; count > 0; --count, a += Rows * row_stride, out += Rows * panel.out_stride) {
    Vector<T> sums[Rows][Vectors];
#pragma GCC unroll 32
    for (int i = 0; i < Rows * Vectors; ++i) {
      sums[i / Vectors][i % Vectors] = Vector<T>(T{0});
    }
    const T* column = a;
    const T* row = panel.data;
    std::int64_t left = panel.depth;
    do {
      Vector<T> b[Vectors];
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) {
        b[v] = Vector<T>::load(row + v * kLanes<T>);
      }
#pragma GCC unroll 8
      for (int r = 0; r < Rows; ++r) {
        const Vector<T> factor(column[r * row_stride]);
#pragma GCC unroll 4
        for (int v = 0; v < Vectors; ++v) {
          sums[r][v] = fma(factor, b[v], sums[r][v]);
        }
      }
      column += column_stride;
      row += panel_stride;
    } while (--left > 0);
    store_tile<T, Rows, Vectors>(panel, out, sums);
  }
}

template <class T, int Vectors>
[[gnu::always_inline]] inline void multiply_rows(const Panel<T>& panel, const T* a, T* out,
                                                 std::int64_t rows) {
  constexpr int kRows = tile_rows(Vectors);
  static constexpr auto kShortTiles = []<int... Less>(std::integer_sequence<int, Less...>) {
    return std::array{&multiply_tiles<T, Less + 1, Vectors>...};
  }(std::make_integer_sequence<int, kRows - 1>{});

  const std::int64_t tiles = rows / kRows;
  if (tiles > 0) {
    multiply_tiles<T, kRows, Vectors>(panel, a, out, tiles);
  }
  if (const std::int64_t done = tiles * kRows; done < rows) {
    kShortTiles[static_cast<std::size_t>(rows - done - 1)](panel, a + done * panel.a_row_stride,
                                                           out + done * panel.out_stride, 1);
  }
}

template <class T, int Vectors = kPanelVectors>
[[gnu::always_inline]] inline void multiply_panel(const Panel<T>& panel, std::int64_t vectors,
                                                  const T* a, T* out, std::int64_t rows) {
  if (Vectors == 1 || vectors == Vectors) {
    multiply_rows<T, Vectors>(panel, a, out, rows);
  } else if constexpr (Vectors > 1) {
    multiply_panel<T, Vectors - 1>(panel, vectors, a, out, rows);
  }
}

/// A product no deeper than a panel. With `in_place`, whole vectors of `b` are read where they lie.
template <class T>
[[gnu::always_inline]] inline void multiply_block(const Product<T>& block, bool in_place,
                                                  bool accumulate, T* workspace) {
  for (std::int64_t j = 0; j < block.n; j += kPanelWidth<T>) {
    const std::int64_t width = std::min(block.n - j, kPanelWidth<T>);
    const std::int64_t vectors = (width + kLanes<T> - 1) / kLanes<T>;
    const Matrix<T> b = block.b.from(0, j);
    Panel<T> panel{b.data,
                   b.row_stride,
                   block.k,
                   block.a.row_stride,
                   block.a.column_stride,
                   block.out_stride,
                   width - (vectors - 1) * kLanes<T>,
                   accumulate};
    if (!in_place || panel.last_lanes < kLanes<T>) {
      panel.data = workspace;
      panel.stride = vectors * kLanes<T>;
      pack(workspace, panel.stride, b, block.k, width);
    }
    std::int64_t done = 0;
    if (width == block.out_stride && block.m >= kWholeTiles + kLanes<T> && !accumulate) {
      // Rows without gaps are stored as whole vectors, and each overwrites what the last spilled.
      Panel<T> spilling = panel;
      spilling.last_lanes = kLanes<T>;
      done = (block.m - kLanes<T>) / kWholeTiles * kWholeTiles;
      multiply_panel(spilling, vectors, block.a.data, block.out, done);
    }
    multiply_panel(panel, vectors, block.a.from(done, 0).data,
                   block.out + done * block.out_stride + j, block.m - done);
  }
}

/// Adds `Terms` contiguous rows of `b` to `out`, each times its element of the first row of `a`.
template <class T, int Terms, class B>
void add_scaled_rows(T* out, const Matrix<T>& a, const Matrix<B>& b, std::int64_t n) {
  Vector<T> factors[Terms];
  for (int p = 0; p < Terms; ++p) {
    factors[p] = a.data[p * a.column_stride];
  }
  const auto sum_at = [&factors, b](std::int64_t j, std::int64_t lanes) {
    Vector<T> sum = T{0};
#pragma GCC unroll 8
    for (int p = 0; p < Terms; ++p) {
      sum = fma(factors[p], load_up_to_as<T>(b.data + p * b.row_stride + j, lanes), sum);
    }
    return sum;
  };
  std::int64_t j = 0;
  for (; j + kLanes<T> <= n; j += kLanes<T>) {
    (Vector<T>::load(out + j) + sum_at(j, kLanes<T>)).store(out + j);
  }
  if (j < n) {
    store_partial(out + j, load_partial(out + j, n - j) + sum_at(j, n - j), n - j);
  }
}

/// So few rows reuse little of `b`, and what counts is to read it in the order of memory.
template <class T, class B = T>
void multiply_row_by_row(const Product<T, B>& product) {
  constexpr int kTerms = 8;
  const auto& [out, out_stride, a, b, m, n, k] = product;
  for (std::int64_t i = 0; i < m; ++i) {
    std::fill_n(out + i * out_stride, n, T{0});
  }
  // The terms of a large `b` lie far apart, so that each is one long stream for the prefetcher.
  const std::int64_t groups = k / kTerms;
  const bool large = k * n * kSize<B> > kDistantBytes;
  const std::int64_t apart = large ? groups : 1;
  for (std::int64_t group = 0; group < groups; ++group) {
    const std::int64_t p = large ? group : group * kTerms;
    for (std::int64_t i = 0; i < m; ++i) {
      add_scaled_rows<T, kTerms, B>(out + i * out_stride,
                                    {a.from(i, p).data, a.row_stride, a.column_stride * apart},
                                    {b.from(p, 0).data, b.row_stride * apart, b.column_stride}, n);
    }
  }
  for (std::int64_t p = groups * kTerms; p < k; ++p) {
    for (std::int64_t i = 0; i < m; ++i) {
      add_scaled_rows<T, 1>(out + i * out_stride, a.from(i, p), b.from(p, 0), n);
    }
  }
}

/// Cuts `total` into the fewest equal parts of at most `limit`, and rounds their size up.
std::int64_t even_part(std::int64_t total, std::int64_t limit, std::int64_t multiple) {
  if (total <= limit) {
    return total;
  }
  const std::int64_t parts = (total + limit - 1) / limit;
  return ((total + parts - 1) / parts + multiple - 1) / multiple * multiple;
}

/// Packs `depth` rows of `b` as panel after panel, reading in the order of memory.
template <class T, class B>
void pack_slab(T* slab, std::int64_t pitch, const Matrix<B>& b, std::int64_t depth,
               std::int64_t width) {
  const std::int64_t rows = b.column_stride == 1 ? 8 : depth;
  for (std::int64_t p = 0; p < depth; p += rows) {
    for (std::int64_t j = 0; j < width; j += kPanelWidth<T>) {
      pack(slab + j * pitch + p * kPanelWidth<T>, kPanelWidth<T>, b.from(p, j),
           std::min(rows, depth - p), std::min(kPanelWidth<T>, width - j));
    }
  }
}

/// Packing a large `b` one panel at a time would wait for every cache line. So a slab of panels is
/// packed into the second-level cache, and a few rows of `a` at a time meet them all.
template <class T, class B>
[[gnu::noinline]] void multiply_by_slabs(const Product<T, B>& product, T* workspace) {
  // Whole tiles of six rows, if a strip has room for one.
  constexpr std::int64_t kRows =
      kPanelWidth<T> >= 12 ? 12 : std::min<std::int64_t>(6, kPanelWidth<T>);
  const auto& [out, out_stride, a, b, m, n, k] = product;
  const std::int64_t pitch = even_part(k, kSlabDepth, 16);
  const std::int64_t padded = (pitch + 15) / 16 * 16;
  const std::int64_t columns = even_part(n, kSlabBytes / kSlabDepth / kSize<T>, kPanelWidth<T>);
  alignas(64) T strip[kSlabDepth * kPanelWidth<T>];
  for (std::int64_t left = 0; left < n; left += columns) {
    const std::int64_t width = std::min(columns, n - left);
    for (std::int64_t p = 0; p < k; p += pitch) {
      const std::int64_t depth = std::min(pitch, k - p);
      pack_slab(workspace, padded, b.from(p, left), depth, width);
      for (std::int64_t i = 0; i < m; i += kRows) {
        const std::int64_t rows = std::min(kRows, m - i);
        Matrix<T> some = a.from(i, p);
        if (a.column_stride != 1) {
          pack(strip, kPanelWidth<T>, some.transposed(), depth, rows);
          some = {strip, 1, kPanelWidth<T>};
        }
        for (std::int64_t j = 0; j < width; j += kPanelWidth<T>) {
          const std::int64_t lanes = std::min(kPanelWidth<T>, width - j);
          const std::int64_t vectors = (lanes + kLanes<T> - 1) / kLanes<T>;
          const Panel<T> panel{workspace + j * padded,
                               kPanelWidth<T>,
                               depth,
                               some.row_stride,
                               some.column_stride,
                               out_stride,
                               lanes - (vectors - 1) * kLanes<T>,
                               p > 0};
          multiply_panel(panel, vectors, some.data, out + i * out_stride + left + j, rows);
        }
      }
    }
  }
}

template <class T>
[[gnu::noinline]] void multiply_in_blocks(const Product<T>& product, T* workspace) {
  const auto& [out, out_stride, a, b, m, n, k] = product;
  const bool in_place = b.column_stride == 1 && m <= kMostStreamingRows;
  const bool streamed = in_place && n > kPanelWidth<T>;
  if (streamed && m <= kMostSeparateRows) {
    multiply_row_by_row(product);
    return;
  }
  if (!in_place && k > kStackDepth && n >= 4 * kPanelWidth<T>) {
    multiply_by_slabs(product, workspace);
    return;
  }
  const std::int64_t depth = even_part(k, streamed ? kStreamedRows : kPanelDepth, kLanes<T>);
  const std::int64_t rows = even_part(m, kBlockBytes / (depth * kSize<T>), kWholeTiles);
  for (std::int64_t i = 0; i < m; i += rows) {
    for (std::int64_t p = 0; p < k; p += depth) {
      multiply_block<T>({out + i * out_stride, out_stride, a.from(i, p), b.from(p, 0),
                         std::min(m - i, rows), n, std::min(k - p, depth)},
                        in_place, p > 0, workspace);
    }
  }
}

/// A shallow product mostly waits for its result's memory, so it writes a few whole rows at a time.
template <class T>
[[gnu::noinline]] void multiply_shallow(const Product<T>& product, T* workspace) {
  constexpr std::int64_t kRows = tile_rows(kPanelVectors);
  const auto& [out, out_stride, a, b, m, n, k] = product;
  for (std::int64_t i = 0; i < m; i += kRows) {
    multiply_block<T>(
        {out + i * out_stride, out_stride, a.from(i, 0), b, std::min(m - i, kRows), n, k}, true,
        false, workspace);
  }
}

template <class T>
[[gnu::always_inline]] inline void multiply_by_panels(const Product<T>& product, T* workspace) {
  const std::int64_t row_span = std::max(std::abs(product.b.row_stride), product.n);
  if (product.m * product.n > kBlockBytes / kSize<T> && product.k <= kShallowDepth &&
      product.n >= 4 * kPanelWidth<T> && product.k * product.n <= kCompactBytes / kSize<T> &&
      product.b.column_stride == 1) {
    multiply_shallow(product, workspace);
  } else if (product.k <= kPanelDepth && row_span * product.k <= kCompactBytes / kSize<T> &&
             product.m * product.k <= kBlockBytes / kSize<T>) {
    multiply_block(product, product.b.column_stride == 1, false, workspace);
  } else {
    multiply_in_blocks(product, workspace);
  }
}

template <class T>
void multiply(const Product<T>& product, T* workspace) {
  const auto& [out, out_stride, a, b, m, n, k] = product;
  // A dot product ends in a sum across lanes, which this many terms have to pay for.
  const auto suits_dots = [depth = k](std::int64_t few) {
    return few <= kFew && depth >= (few == 1 ? 8 : 32 + 8 * few);
  };
  // Dots need the columns of `b` apart, and so few rows of `a` do not pay for parting so many.
  const bool costly_columns = n > kMostInterleaved && m <= 2 * kFew && b.row_stride != 1;
  if (2 * n <= kLanes<T> && suits_dots(n) && a.column_stride == 1 && !costly_columns) {
    // Panels would leave most lanes idle.
    multiply_by_dots<T>({out, out_stride, 1, a, m, b.transposed(), n}, k, workspace);
  } else if (suits_dots(m) && b.row_stride == 1 && b.column_stride != 1) {
    // Transposing `b` would cost more than using it.
    multiply_by_dots<T>({out, 1, out_stride, b.transposed(), n, a, m}, k, workspace);
  } else if (n == 1 && out_stride == 1) {
    // A column has the memory of a row, and the transposed product fills its lanes.
    multiply_by_panels<T>({out, m, b.transposed(), a.transposed(), 1, m, k}, workspace);
  } else {
    multiply_by_panels(product, workspace);
  }
}

/// A few rows of `a` widen each half in a register. More of them share a slab of widened ones.
template <Half B>
void multiply_by_halves(const Product<float, B>& product, float* workspace) {
  const auto& [out, out_stride, a, b, m, n, k] = product;
  const bool by_columns = b.row_stride == 1 && (b.column_stride != 1 || n == 1);
  if (by_columns && m <= kFew) {
    multiply_by_dots<float, B>({out, 1, out_stride, b.transposed(), n, a, m}, k, workspace);
  } else if (!by_columns && m <= 3) {
    multiply_row_by_row(product);
  } else {
    multiply_by_slabs(product, workspace);
  }
}

template <class T>
void multiply_packed(const Product<T>& product, bool accumulate) {
  const auto& [out, out_stride, a, b, m, n, k] = product;
  for (std::int64_t j = 0; j < n; j += kPanelWidth<T>) {
    const Panel<T> panel{b.data + j,      b.row_stride, k,         a.row_stride,
                         a.column_stride, out_stride,   kLanes<T>, accumulate};
    const auto vectors = static_cast<int>(std::min(n - j, kPanelWidth<T>) / kLanes<T>);
    // A low tile waits on its own sums, so it takes some rows from the one before it.
    const std::int64_t rest =
        vectors == kPanelVectors ? m % tile_rows(kPanelVectors) : m % kMostTileRows;
    const std::int64_t last = rest > 0 && m > rest ? (rest + tile_rows(vectors)) / 2 : 0;
    multiply_panel(panel, vectors, a.data, out + j, m - last);
    if (last > 0) {
      multiply_panel(panel, vectors, a.from(m - last, 0).data, out + (m - last) * out_stride + j,
                     last);
    }
  }
}

}  // namespace

extern constinit const MatmulKernels kMatmulKernels{&multiply<float>,
                                                    &multiply<double>,
                                                    &multiply_by_halves<Float16>,
                                                    &multiply_by_halves<BFloat16>,
                                                    &multiply_packed<float>,
                                                    &multiply_packed<double>,
                                                    &multiply_row_by_row<std::uint32_t>,
                                                    &multiply_row_by_row<std::uint64_t>};

}  // namespace tendril::detail::cpu::isa
