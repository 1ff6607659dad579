#include "cpu/layout/copy.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <tendril/dtype.hpp>
#include <tendril/error.hpp>

#include "base/array_view.hpp"
#include "base/fail.hpp"
#include "cpu/layout/copy_kernels.hpp"
#include "cpu/runtime/kernel_table.hpp"
#include "cpu/runtime/parallel.hpp"
#include "cpu/runtime/tiling.hpp"

namespace tendril::detail::cpu {
namespace {

constexpr std::int64_t kGrainBytes = std::int64_t{128} * 1024;
constexpr std::int64_t kTileElements = 4096;
constexpr std::int64_t kTransposedWidth = 64;
constexpr std::int64_t kConvertedTileElements = 1024;
constexpr std::int64_t kLongRow = 32;

CopyKernels::Matrix matrix_kernel(DType dtype) {
  return kernels().copy->matrix[width_index(dtype)];
}

std::int64_t grain_of(DType dtype) { return kGrainBytes >> width_index(dtype); }

void copy_strided(const ArrayView& to, const ArrayView& from) {
  Tiling<2> tiling({&to, &from});
  const std::int64_t width = tiling.find_transposition(1) ? kTransposedWidth : kTileElements;
  const CopyKernels::Matrix kernel = matrix_kernel(to.dtype);
  const std::int64_t bytes = itemsize(to.dtype);
  tiling.for_each_tile(width, kTileElements, grain_of(to.dtype), [&] {
    return [&](const Tile<2>& tile) {
      kernel(to.data + tile.offsets[0] * bytes, tiling.steps(0),
             from.data + tile.offsets[1] * bytes, tiling.steps(1), tile.rows, tile.columns);
    };
  });
}

/// Conversions are contiguous, so a tile with gaps is gathered before or scattered after.
void convert_tile(const ArrayView& to, const ArrayView& from, const Tiling<2>& tiling,
                  const Tile<2>& tile) {
  alignas(64) std::byte gathered[kConvertedTileElements * sizeof(double)];
  alignas(64) std::byte converted[kConvertedTileElements * sizeof(double)];
  const Steps packed{.row = tile.columns, .column = 1};
  const auto is_packed = [&](Steps steps) {
    return steps.column == 1 && (tile.rows == 1 || steps.row == tile.columns);
  };
  std::byte* target = to.data + tile.offsets[0] * itemsize(to.dtype);
  const std::byte* source = from.data + tile.offsets[1] * itemsize(from.dtype);
  if (tile.columns >= kLongRow && tiling.steps(0).column == 1 && tiling.steps(1).column == 1) {
    for (std::int64_t row = 0; row < tile.rows; ++row) {
      convert(target + row * tiling.steps(0).row * itemsize(to.dtype), to.dtype,
              source + row * tiling.steps(1).row * itemsize(from.dtype), from.dtype, tile.columns);
    }
    return;
  }
  if (!is_packed(tiling.steps(1))) {
    matrix_kernel(from.dtype)(gathered, packed, source, tiling.steps(1), tile.rows, tile.columns);
    source = gathered;
  }
  const bool is_direct = is_packed(tiling.steps(0));
  convert(is_direct ? target : converted, to.dtype, source, from.dtype, tile.rows * tile.columns);
  if (!is_direct) {
    matrix_kernel(to.dtype)(target, tiling.steps(0), converted, packed, tile.rows, tile.columns);
  }
}

void convert_strided(const ArrayView& to, const ArrayView& from) {
  Tiling<2> tiling({&to, &from});
  const std::int64_t width =
      tiling.find_transposition(1) ? kTransposedWidth : kConvertedTileElements;
  tiling.for_each_tile(width, kConvertedTileElements, grain_of(to.dtype), [&] {
    return [&](const Tile<2>& tile) { convert_tile(to, from, tiling, tile); };
  });
}

/// Complex numbers as pairs of reals, along one more axis.
class Pairs {
 public:
  explicit Pairs(const ArrayView& array) : view_(array) {
    for (int axis = 0; axis < array.rank; ++axis) {
      shape_[axis] = array.shape[axis];
      strides_[axis] = 2 * array.strides[axis];
    }
    shape_[array.rank] = 2;
    strides_[array.rank] = 1;
    view_ = {array.data,     shape_,         strides_,
             2 * array.size, array.rank + 1, component_dtype(array.dtype),
             array.dense};
  }

  const ArrayView& view() const { return view_; }

 private:
  ArrayView view_;
  std::int64_t shape_[kMaxRank + 1];
  std::int64_t strides_[kMaxRank + 1];
};

void require_both_complex(DType to, DType from) {
  if (is_complex(to) != is_complex(from)) {
    fail<DTypeError>(from, " cannot become ", to, " here; use real and imag, or complex");
  }
}

}  // namespace

void copy(const ArrayView& to, const ArrayView& from) {
  if (to.size == 0) {
    return;
  }
  if (is_complex(std::max(to.dtype, from.dtype))) {
    require_both_complex(to.dtype, from.dtype);
    copy(Pairs(to).view(), Pairs(from).view());
  } else if (to.size == from.size && ((to.dense && from.dense) || to.size == 1)) {
    const std::int64_t grain = std::min(grain_of(to.dtype), grain_of(from.dtype));
    parallel_for(to.size, grain, [&](std::int64_t begin, std::int64_t end) {
      convert(to.data + begin * itemsize(to.dtype), to.dtype,
              from.data + begin * itemsize(from.dtype), from.dtype, end - begin);
    });
  } else if (to.dtype == from.dtype) {
    copy_strided(to, from);
  } else if (from.size == 1) {
    alignas(double) std::byte element[sizeof(double)];
    convert(element, to.dtype, from.data, from.dtype, 1);
    ArrayView converted = from;
    converted.data = element;
    converted.dtype = to.dtype;
    copy_strided(to, converted);
  } else {
    convert_strided(to, from);
  }
}

void convert(void* to, DType to_dtype, const void* from, DType from_dtype, std::int64_t count) {
  if (is_complex(std::max(to_dtype, from_dtype))) {
    require_both_complex(to_dtype, from_dtype);
    convert(to, component_dtype(to_dtype), from, component_dtype(from_dtype), 2 * count);
    return;
  }
  kernels().conversion->convert[index_of(to_dtype)][index_of(from_dtype)](to, from, count);
}

}  // namespace tendril::detail::cpu
