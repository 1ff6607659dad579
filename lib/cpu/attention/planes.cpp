#include "cpu/attention/planes.hpp"

#include <array>
#include <functional>
#include <numeric>

#include "cpu/layout/copy.hpp"

namespace tendril::detail::cpu::attention {
namespace {

std::int64_t broadcast_stride(const ArrayView& array, int axis) {
  return array.shape[axis] == 1 ? 0 : array.strides[axis];
}

}  // namespace

std::int64_t Grid::count() const {
  return std::accumulate(sizes.begin(), sizes.end(), std::int64_t{1}, std::multiplies{});
}

Index Grid::at(std::int64_t position) const {
  Index index(sizes.size());
  for (std::size_t axis = sizes.size(); axis-- > 0;) {
    index[axis] = position % sizes[axis];
    position /= sizes[axis];
  }
  return index;
}

std::int64_t Grid::position(const Index& index) const {
  std::int64_t position = 0;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    position = sizes[axis] == 1 ? position : position * sizes[axis] + index[axis];
  }
  return position;
}

void copy_plane(const Plane& to, const Plane& from, std::int64_t rows, std::int64_t columns) {
  const std::array shape{rows, columns};
  const std::array to_strides{to.steps.row, to.steps.column};
  const std::array from_strides{from.steps.row, from.steps.column};
  copy({to.data, shape.data(), to_strides.data(), rows * columns, 2, to.dtype, false},
       {from.data, shape.data(), from_strides.data(), rows * columns, 2, from.dtype, false});
}

Planes::Planes(const ArrayView& array, int head_axis, int row_axis, std::int64_t group)
    : first_{array.data,
             array.dtype,
             {broadcast_stride(array, row_axis), broadcast_stride(array, array.rank - 1)}},
      group_(group) {
  for (int axis = 0; axis < array.rank - 1; ++axis) {
    if (axis < array.rank - 3 || axis == head_axis) {
      grid_.sizes.push_back(array.shape[axis]);
      strides_.push_back(broadcast_stride(array, axis));
    }
  }
}

Planes Planes::of_vectors(const ArrayView& array, std::int64_t group) {
  return {array, array.rank - 2, array.rank - 3, group};
}

Planes Planes::of_scores(const ArrayView& array) {
  return {array, array.rank - 3, array.rank - 2, 1};
}

Plane Planes::at(const Index& index) const {
  std::int64_t offset = index.back() / group_ * strides_.back();
  for (std::size_t axis = 0; axis + 1 < strides_.size(); ++axis) {
    offset += index[axis] * strides_[axis];
  }
  return {first_.data + offset * itemsize(first_.dtype), first_.dtype, first_.steps};
}

}  // namespace tendril::detail::cpu::attention
