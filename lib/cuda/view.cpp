#include "cuda/view.hpp"

#include <utility>

namespace tendril::detail::gpu {

View dense_view(void* data, Sizes shape, DType dtype) {
  View view;
  view.data = static_cast<std::byte*>(data);
  view.dtype = dtype;
  view.rank = static_cast<int>(shape.size());
  std::int64_t stride = 1;
  for (int axis = view.rank; axis-- > 0;) {
    view.shape[axis] = shape[axis];
    view.strides[axis] = stride;
    stride *= shape[axis];
  }
  return view;
}

bool is_dense(const View& view) {
  std::int64_t stride = 1;
  for (int axis = view.rank; axis-- > 0;) {
    if (view.shape[axis] != 1 && view.strides[axis] != stride) {
      return view.size() == 0;
    }
    stride *= view.shape[axis];
  }
  return true;
}

bool is_one_element(const View& view) {
  for (int axis = 0; axis < view.rank; ++axis) {
    if (view.shape[axis] != 1 && view.strides[axis] != 0) {
      return false;
    }
  }
  return true;
}

View broadcast(const View& view, Sizes shape) {
  View wide = dense_view(view.data, shape, view.dtype);
  wide.number = view.number;
  for (int axis = 0; axis < wide.rank; ++axis) {
    const int own = axis - (wide.rank - view.rank);
    wide.strides[axis] = own < 0 || view.shape[own] == 1 ? 0 : view.strides[own];
  }
  return wide;
}

View sliced(View view, int axis, std::int64_t start, std::int64_t count, std::int64_t step) {
  view.shape[axis] = count;
  if (view.size() > 0) {
    view.data += start * view.strides[axis] * itemsize(view.dtype);
    // A step that is never taken may be large enough to overflow.
    view.strides[axis] *= count > 1 ? step : 1;
  }
  return view;
}

View swapped(View view, int first_axis, int second_axis) {
  std::swap(view.shape[first_axis], view.shape[second_axis]);
  std::swap(view.strides[first_axis], view.strides[second_axis]);
  return view;
}

}  // namespace tendril::detail::gpu
