#pragma once

// Every array of attention is a stack of matrices, one for each head of each batch entry.

#include <cstddef>
#include <cstdint>

#include <absl/container/inlined_vector.h>

#include "base/array_view.hpp"
#include "cpu/layout/copy_kernels.hpp"

namespace tendril::detail::cpu::attention {

/// One number for each leading axis, and then one for the heads.
using Index = absl::InlinedVector<std::int64_t, 6>;

/// Numbers indices in row-major order. Along an axis of size 1 all indices are the same.
struct Grid {
  Index sizes;

  std::int64_t count() const;
  Index at(std::int64_t position) const;
  std::int64_t position(const Index& index) const;
};

/// A matrix of any dtype and strides, without its size.
struct Plane {
  std::byte* data;
  DType dtype;
  Steps steps;

  Plane transposed() const { return {data, dtype, {steps.column, steps.row}}; }

  Plane from(std::int64_t row, std::int64_t column = 0) const {
    return {data + (row * steps.row + column * steps.column) * itemsize(dtype), dtype, steps};
  }
};

template <std::floating_point T>
Plane plane_of(T* rows, std::int64_t stride) {
  return {reinterpret_cast<std::byte*>(rows), dtype_of<T>, {stride, 1}};
}

/// Copies and converts the top left corner of `from`.
void copy_plane(const Plane& to, const Plane& from, std::int64_t rows, std::int64_t columns);

/// The matrices of one array. Every axis of size 1 broadcasts.
class Planes {
 public:
  /// Of [..., rows, heads, columns]. `group` heads in a row share one matrix.
  static Planes of_vectors(const ArrayView& array, std::int64_t group = 1);

  /// Of [..., heads, rows, columns].
  static Planes of_scores(const ArrayView& array);

  Plane at(const Index& index) const;

  DType dtype() const { return first_.dtype; }
  Steps steps() const { return first_.steps; }
  const Grid& grid() const { return grid_; }
  bool varies_along(std::size_t axis) const { return strides_[axis] != 0; }

 private:
  Planes(const ArrayView& array, int head_axis, int row_axis, std::int64_t group);

  Plane first_;
  Grid grid_;
  Index strides_;
  std::int64_t group_;
};

}  // namespace tendril::detail::cpu::attention
