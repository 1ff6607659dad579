#pragma once

#include <cstdint>
#include <span>

#include <tendril/tensor.hpp>

namespace tendril::detail {

struct TensorAccess {
  static Header* header(const Tensor& tensor) { return tensor.header_; }

  /// Takes over one reference to `header`.
  static Tensor adopt(Header* header) { return Tensor(header); }
};

}  // namespace tendril::detail

namespace tendril::backend {

/// Sizes or strides that belong to a tensor or a Shape, and are valid as long as it is.
using Sizes = std::span<const std::int64_t>;

/// A tensor without its elements.
struct Spec {
  Shape shape{};
  DType dtype = float32;
  Device device{};

  friend bool operator==(const Spec&, const Spec&) = default;
};

inline Spec spec_of(const Tensor& tensor) {
  return {tensor.shape(), tensor.dtype(), tensor.device()};
}

/// `tensor.shape()` without the copy.
inline Sizes sizes(const Tensor& tensor) {
  const auto rank = static_cast<std::size_t>(tensor.ndim());
  return {detail::TensorAccess::header(tensor)->shape, rank};
}

// The rest is for kernels. It throws TransformError for a traced tensor, which has no memory.

/// The distance between neighbours along each axis, in elements. It may be zero or negative.
Sizes strides(const Tensor& tensor);

/// Whether the elements are row-major without gaps.
bool is_dense(const Tensor& tensor);

/// The address, on the tensor's device, of the element whose indices are all zero. A kernel may
/// write through it to its outputs alone.
void* data(const Tensor& tensor);

/// A dense tensor for a kernel to fill. Throws ShapeError for a negative size or one that
/// overflows, and `std::bad_alloc` if the memory cannot be had.
Tensor allocate(const Spec& spec);

}  // namespace tendril::backend
