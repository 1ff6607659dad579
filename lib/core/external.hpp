#pragma once

#include <array>
#include <memory>
#include <string_view>

#include "core/array.hpp"

// Tensors over memory that Tendril did not allocate, and therefore never writes to.

namespace tendril::detail {

/// The storage behind views of foreign memory: one axis over the stretch that they can touch.
struct ExternalHeader : ArrayHeader {
  std::array<std::int64_t, 2> size_and_stride;
  /// Null while the memory is only borrowed.
  std::shared_ptr<const void> owner;
};

struct ExternalOptions {
  std::string_view op = "astensor";
  /// The bools are C++ objects, so they need no check.
  bool valid_bools = false;
  /// Where the memory is. Memory of another device needs an owner, and is never copied.
  Device device{};
};

/// A tensor that reads `data` in place and keeps `owner` until its last view is gone. `data` points
/// at the element whose indices are all zero, and strides count elements; no strides means
/// row-major. Misaligned data is copied instead, and so are bools with a byte other than 0 or 1.
/// Throws ShapeError for an impossible layout, and ValueError for elements at a null pointer.
Tensor wrap_external(const void* data, DType dtype, Sizes shape, Sizes strides,
                     std::shared_ptr<const void> owner, const ExternalOptions& options = {});

/// Whether an array's memory has no owner. Its address changes when the borrow ends.
inline bool is_borrowed(const Tensor& array) {
  const ArrayHeader& storage = *array_of(array).storage;
  return storage.has(Header::kExternal | Header::kHost) &&
         static_cast<const ExternalHeader&>(storage).owner == nullptr;
}

}  // namespace tendril::detail
