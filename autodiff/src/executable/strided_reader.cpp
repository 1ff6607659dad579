#include "executable/strided_reader.hpp"

#include <algorithm>
#include <cstdlib>

#include "cpu/runtime/kernel_table.hpp"

namespace tendril::detail {

StridedReader::StridedReader(const ArrayHeader& array, Sizes shape)
    : data_(array.data()),
      item_bytes_(itemsize(array.dtype)),
      copy_(cpu::kernels().copy->matrix[cpu::width_index(array.dtype)]) {
  std::int64_t inner = 1;
  for (std::size_t back = 1; back <= shape.size(); ++back) {
    const std::int64_t size = shape[shape.size() - back];
    if (size == 1) {
      continue;
    }
    const bool moves = back <= array.rank && array.shape[array.rank - back] != 1;
    const std::int64_t stride = moves ? array.strides()[array.rank - back] : 0;
    if (!axes_.empty() && stride == axes_.back().stride * axes_.back().size) {
      axes_.back().size *= size;
    } else {
      axes_.push_back({size, stride, inner});
    }
    inner *= size;
    period_ = stride == 0 ? period_ : inner;
  }
  if (axes_.empty()) {
    axes_.push_back({.size = 1, .stride = 0, .inner = 1});
  }
}

bool StridedReader::is_transposed() const {
  const std::int64_t step = std::abs(axes_[0].stride);
  return std::ranges::any_of(
      axes_, [&](const Axis& axis) { return axis.stride != 0 && std::abs(axis.stride) < step; });
}

const std::byte* StridedReader::read(std::int64_t begin, std::int64_t count, Cursor& cursor) const {
  begin = begin < period_ ? begin : begin % period_;
  const Axis& row = axes_[0];
  const bool is_in_one_row = count <= row.size && begin % row.size + count <= row.size;
  if (is_in_one_row && row.stride == 0) {
    // All runs of this row are alike.
    begin -= begin % row.size;
  }
  if (begin == cursor.begin && count <= cursor.count) {
    return cursor.buffer;
  }
  if (is_in_one_row && row.stride == 1) {
    std::int64_t offset = 0;
    for (const Axis& axis : axes_) {
      offset += begin % axis.size * axis.stride;
      begin /= axis.size;
    }
    return data_ + offset * item_bytes_;
  }
  gather(axes_.size() - 1, cursor.buffer, data_, begin, count);
  cursor.begin = begin;
  cursor.count = count;
  return cursor.buffer;
}

void StridedReader::gather(std::size_t axis, std::byte* to, const std::byte* from,
                           std::int64_t begin, std::int64_t count) const {
  const std::int64_t stride = axes_[axis].stride;
  const std::int64_t inner = axes_[axis].inner;
  if (axis == 0) {
    copy_(to, {.row = count, .column = 1}, from + begin * stride * item_bytes_,
          {.row = 0, .column = stride}, 1, count);
    return;
  }
  std::int64_t index = begin == 0 ? 0 : begin / inner;
  std::int64_t skipped = begin - index * inner;
  while (count > 0) {
    const std::byte* part = from + index * stride * item_bytes_;
    std::int64_t done = std::min(count, inner - skipped);
    if (axis == 1 && done == inner) {
      const std::int64_t rows = count / inner;
      copy_(to, {.row = inner, .column = 1}, part, {.row = stride, .column = axes_[0].stride}, rows,
            inner);
      done *= rows;
      index += rows;
    } else {
      gather(axis - 1, to, part, skipped, done);
      ++index;
    }
    to += done * item_bytes_;
    count -= done;
    skipped = 0;
  }
}

}  // namespace tendril::detail
