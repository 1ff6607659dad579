#pragma once

// How the elementwise and copying drivers walk strided arrays: they drop and merge axes, and cut
// the innermost two into tiles that a kernel handles in one go.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <utility>

#include "base/array_view.hpp"
#include "cpu/layout/copy_kernels.hpp"
#include "cpu/runtime/parallel.hpp"

namespace tendril::detail::cpu {

/// A rectangle of the innermost two axes, and where it starts in each array, in elements.
template <std::size_t Arrays>
struct Tile {
  std::array<std::int64_t, Arrays> offsets;
  std::int64_t rows;
  std::int64_t columns;
};

/// The common axes of some arrays, innermost first. There are always at least two: the columns
/// and the rows.
template <std::size_t Arrays>
class Tiling {
 public:
  /// The first array is not empty and gives the shape, to which the others broadcast.
  explicit Tiling(const std::array<const ArrayView*, Arrays>& arrays) {
    const ArrayView& first = *arrays[0];
    for (int back = 1; back <= first.rank; ++back) {
      Axis& axis = axes_[rank_];
      axis.size = first.shape[first.rank - back];
      if (axis.size == 1) {
        continue;
      }
      for (std::size_t index = 0; index < Arrays; ++index) {
        const ArrayView& array = *arrays[index];
        const int own = array.rank - back;
        axis.strides[index] = own >= 0 && array.shape[own] != 1 ? array.strides[own] : 0;
      }
      ++rank_;
    }
    if (!first.dense) {
      std::sort(axes_, axes_ + rank_, [](const Axis& a, const Axis& b) {
        return std::abs(a.strides[0]) < std::abs(b.strides[0]);
      });
    }
    merge_axes();
    while (rank_ < 2) {
      axes_[rank_++] = Axis{.size = 1, .strides = {}};
    }
  }

  std::int64_t columns() const { return axes_[0].size; }
  std::int64_t rows() const { return axes_[1].size; }
  Steps steps(std::size_t array) const {
    return {axes_[1].strides[array], axes_[0].strides[array]};
  }

  /// Whether a tile of whole rows is one run of adjacent elements in `array`.
  bool is_adjacent(std::size_t array) const {
    return steps(array).column == 1 && (rows() == 1 || steps(array).row == columns());
  }

  /// If `array` has gaps between columns but none along another axis, makes that axis the rows.
  bool find_transposition(std::size_t array) {
    if (std::abs(steps(array).column) > 1) {
      for (int axis = 1; axis < rank_; ++axis) {
        if (axes_[axis].strides[array] == 1) {
          std::swap(axes_[1], axes_[axis]);
          return true;
        }
      }
    }
    return false;
  }

  /// Calls `visit(tile)` on tiles of at most `width` columns and `capacity` elements. Each thread
  /// gets at least `grain` elements and its own visitor, from `make_visitor()`.
  template <class MakeVisitor>
  void for_each_tile(std::int64_t width, std::int64_t capacity, std::int64_t grain,
                     const MakeVisitor& make_visitor) const {
    width = std::min(width, columns());
    const std::int64_t height = rows() * width <= capacity ? rows() : capacity / width;
    const Grid grid{.width = width,
                    .height = height,
                    .across = width == columns() ? 1 : (columns() + width - 1) / width,
                    .down = height == rows() ? 1 : (rows() + height - 1) / height};
    std::int64_t planes = 1;
    for (int axis = 2; axis < rank_; ++axis) {
      planes *= axes_[axis].size;
    }
    const std::int64_t tiles = planes * grid.down * grid.across;
    const int parts = part_count(planes * rows() * columns(), grain);
    if (parts == 1) {
      walk(grid, 0, tiles, make_visitor());
      return;
    }
    parallel_parts(parts, [&](int part) {
      walk(grid, part_begin(tiles, parts, part), part_begin(tiles, parts, part + 1),
           make_visitor());
    });
  }

 private:
  struct Axis {
    std::int64_t size;
    std::array<std::int64_t, Arrays> strides;
  };

  /// The size of a full tile, and the number of tiles in a plane.
  struct Grid {
    std::int64_t width;
    std::int64_t height;
    std::int64_t across;
    std::int64_t down;
  };

  void merge_axes() {
    int kept = std::min(rank_, 1);
    for (int axis = 1; axis < rank_; ++axis) {
      Axis& inner = axes_[kept - 1];
      bool continues = true;
      for (std::size_t index = 0; index < Arrays; ++index) {
        continues = continues && axes_[axis].strides[index] == inner.strides[index] * inner.size;
      }
      if (continues) {
        inner.size *= axes_[axis].size;
      } else if (kept++ != axis) {
        axes_[kept - 1] = axes_[axis];
      }
    }
    rank_ = kept;
  }

  template <class Visitor>
  void walk(const Grid& grid, std::int64_t begin, std::int64_t end, Visitor&& visit) const {
    std::int64_t position[kMaxRank];
    Tile<Arrays> tile{};
    const auto move = [&](int axis, std::int64_t distance) {
      position[axis] += distance;
      for (std::size_t index = 0; index < Arrays; ++index) {
        tile.offsets[index] += distance * axes_[axis].strides[index];
      }
    };
    const auto stride = [&](int axis) {
      return axis == 0 ? grid.width : axis == 1 ? grid.height : 1;
    };

    std::int64_t rest = begin;
    for (int axis = 0; axis < rank_; ++axis) {
      position[axis] = 0;
      if (rest > 0) {
        const std::int64_t count = axis == 0   ? grid.across
                                   : axis == 1 ? grid.down
                                               : axes_[axis].size;
        move(axis, rest % count * stride(axis));
        rest /= count;
      }
    }
    for (std::int64_t left = end - begin; left > 0; --left) {
      tile.columns = std::min(grid.width, columns() - position[0]);
      tile.rows = std::min(grid.height, rows() - position[1]);
      visit(tile);
      for (int axis = 0; left > 1; ++axis) {
        if (position[axis] + stride(axis) < axes_[axis].size) {
          move(axis, stride(axis));
          break;
        }
        move(axis, -position[axis]);
      }
    }
  }

  // Left uninitialised: clearing it would cost more than a small op does.
  Axis axes_[kMaxRank];
  int rank_ = 0;
};

}  // namespace tendril::detail::cpu
