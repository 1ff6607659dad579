#include "core/external.hpp"

#include <algorithm>
#include <cstring>
#include <limits>

#include "base/fail.hpp"

namespace tendril::detail {
namespace {

void check_strides(std::string_view op, Sizes shape, Sizes strides) {
  if (strides.size() != shape.size()) {
    fail<ShapeError>(op, ": shape ", Shape(shape), " needs ", shape.size(), " strides, not ",
                     strides.size());
  }
  constexpr std::int64_t kLimit = std::numeric_limits<std::int64_t>::max() / 16;
  std::int64_t span = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    std::int64_t step = 0;
    if (__builtin_mul_overflow(shape[axis] - 1, strides[axis], &step) || step < -kLimit ||
        step > kLimit - span || -step > kLimit - span) {
      fail<ShapeError>(op, ": shape ", Shape(shape), " with strides ", Shape(strides),
                       " is too large: its offsets overflow");
    }
    span += std::abs(step);
  }
}

Tensor external_storage(const std::byte* first, std::int64_t count, DType dtype, Device device,
                        std::shared_ptr<const void> owner) {
  auto* header = new (take_block(sizeof(ExternalHeader))) ExternalHeader;
  header->size = count;
  header->size_and_stride = {count, 1};
  header->shape = header->size_and_stride.data();
  header->references.store(1, std::memory_order_relaxed);
  header->dtype = dtype;
  header->rank = 1;
  header->flags = Header::kDense | Header::kExternal;
  if (device == tendril::cpu) {
    header->flags |= Header::kHost;
  }
  header->device = device;
  header->size_class = size_class_of(sizeof(ExternalHeader));
  header->storage = header;
  header->memory = const_cast<std::byte*>(first);
  header->offset = 0;
  header->owner = std::move(owner);
  return TensorAccess::adopt(header);
}

bool kernels_can_read(const std::byte* first, std::int64_t count, DType dtype, bool valid_bools) {
  if (dtype == bool_ && !valid_bools) {
    return std::all_of(first, first + count, [](std::byte byte) { return byte <= std::byte{1}; });
  }
  return reinterpret_cast<std::uintptr_t>(first) % static_cast<std::size_t>(itemsize(dtype)) == 0;
}

Tensor readable_copy(const std::byte* first, std::int64_t count, DType dtype) {
  Tensor copy = allocate_host(Sizes(&count, 1), count, dtype);
  if (dtype == bool_) {
    std::transform(first, first + count, elements_of<bool>(copy),
                   [](std::byte byte) { return byte != std::byte{0}; });
  } else {
    std::memcpy(array_of(copy).data(), first, static_cast<std::size_t>(count * itemsize(dtype)));
  }
  return copy;
}

}  // namespace

Tensor wrap_external(const void* data, DType dtype, Sizes shape, Sizes strides,
                     std::shared_ptr<const void> owner, const ExternalOptions& options) {
  const std::int64_t size = checked_size(options.op, shape);
  if (size == 0) {
    return allocate(options.op, shape, dtype, options.device);
  }
  if (data == nullptr) {
    fail<ValueError>(options.op, ": the elements of shape ", Shape(shape),
                     " are at a null pointer");
  }
  Extent extent{.begin = 0, .end = size};
  if (!strides.empty()) {
    check_strides(options.op, shape, strides);
    extent = extent_of(shape, strides);
  }
  const std::byte* first = static_cast<const std::byte*>(data) + extent.begin * itemsize(dtype);
  const std::int64_t count = extent.end - extent.begin;
  const bool is_on_cpu = options.device == tendril::cpu;
  const bool is_readable = kernels_can_read(first, count, dtype, options.valid_bools || !is_on_cpu);
  if (!is_readable && !is_on_cpu) {
    fail<ValueError>(options.op, ": the elements on ", options.device, " are not aligned to their ",
                     itemsize(dtype), " bytes; copy the array before exporting it");
  }
  const Tensor storage =
      is_readable ? external_storage(first, count, dtype, options.device, std::move(owner))
                  : readable_copy(first, count, dtype);
  return strides.empty() ? make_dense_view(storage, shape)
                         : make_view(storage, shape, strides, -extent.begin);
}

}  // namespace tendril::detail
