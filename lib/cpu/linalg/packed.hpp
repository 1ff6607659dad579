#pragma once

// The forms in which a product takes its operands.

#include <array>
#include <cstddef>
#include <cstdint>

#include <tendril/dtype.hpp>

#include "base/array_view.hpp"
#include "base/pool.hpp"
#include "cpu/layout/copy.hpp"

namespace tendril::detail::cpu {

/// A stack of matrices with its last two axes swapped, or else as it is.
class Factor {
 public:
  Factor(const ArrayView& matrices, bool transposed) : view_(matrices) {
    if (transposed) {
      view_.shape = swap_last(view_.shape, shape_);
      view_.strides = swap_last(view_.strides, strides_);
      view_.dense = false;
    }
  }

  const ArrayView& view() const { return view_; }

 private:
  const std::int64_t* swap_last(const std::int64_t* from, std::int64_t* to) const {
    const int rank = view_.rank;
    for (int axis = 0; axis < rank; ++axis) {
      to[axis] = from[axis < rank - 2 ? axis : 2 * rank - 3 - axis];
    }
    return to;
  }

  ArrayView view_;
  std::int64_t shape_[kMaxRank];
  std::int64_t strides_[kMaxRank];
};

/// A dense array with the shape of another, but of size 1 along any batch axis that the
/// other only repeats itself on.
class Packed {
 public:
  Packed(const ArrayView& like, DType dtype)
      : like_(like),
        dtype_(dtype),
        size_(lay_out()),
        memory_(static_cast<std::size_t>(size_ * itemsize(dtype))) {}

  ArrayView view() const {
    return {memory_.as<std::byte>(), shape_.data(), strides_.data(), size_, like_.rank, dtype_,
            /*dense=*/true};
  }

  ArrayView filled() const {
    copy(view(),
         {like_.data, shape_.data(), like_.strides, size_, like_.rank, like_.dtype, like_.dense});
    return view();
  }

 private:
  std::int64_t lay_out() {
    std::int64_t size = 1;
    for (int axis = like_.rank - 1; axis >= 0; --axis) {
      const auto index = static_cast<std::size_t>(axis);
      shape_[index] = axis < like_.rank - 2 && like_.strides[axis] == 0 ? 1 : like_.shape[axis];
      strides_[index] = size;
      size *= shape_[index];
    }
    return size;
  }

  ArrayView like_;
  DType dtype_;
  std::array<std::int64_t, kMaxRank> shape_;
  std::array<std::int64_t, kMaxRank> strides_;
  std::int64_t size_;
  Scratch memory_;
};

}  // namespace tendril::detail::cpu
