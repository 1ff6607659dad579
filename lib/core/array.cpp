#include "core/array.hpp"

#include <algorithm>

#include <tendril/backend/device_module.hpp>

#include "base/counters.hpp"
#include "base/fail.hpp"
#include "base/memory_meter.hpp"
#include "core/census.hpp"
#include "core/external.hpp"
#include "core/gpu.hpp"
#include "core/host_copy.hpp"
#include "core/recipe.hpp"
#include "core/tracer.hpp"

namespace tendril::detail {
namespace {

/// Leaves room to multiply a size by an item's bytes.
constexpr std::int64_t kMaxSize = std::int64_t{1} << 59;

std::size_t byte_count(const Header& header) {
  return static_cast<std::size_t>(header.size * itemsize(header.dtype));
}

void note_held(Device device, std::int64_t bytes) noexcept {
  add_device_bytes(device, bytes);
  meter_bytes(device, bytes);
}

void* take_device_memory(Device device, std::size_t bytes) {
  backend::DeviceModule& module = backend::module_of(device);
  void* memory = nullptr;
  {
    const TimedScope timed(module.name(), "allocate_seconds");
    memory = module.allocate(device.index(), bytes);
  }
  add_sample(module.name(), "allocate_bytes", static_cast<double>(bytes));
  note_held(device, static_cast<std::int64_t>(bytes));
  return memory;
}

Tensor allocate_on_device(Sizes shape, std::int64_t size, DType dtype, Device device) {
  ArrayHeader* header =
      new_header(header_bytes(shape.size()) + sizeof(HostCopy), shape.size(), size, dtype);
  header->flags = Header::kDense | Header::kWritable;
  header->device = device;
  if (HostCopy* copy = host_copy_of(*header)) {
    new (copy) HostCopy;
  }
  header->memory = nullptr;
  set_dense_layout(*header, shape);
  Tensor tensor = TensorAccess::adopt(header);
  if (size > 0) {
    header->memory = static_cast<std::byte*>(take_device_memory(device, byte_count(*header)));
    header->flags |= Header::kExternal;
  }
  return tensor;
}

ArrayHeader* new_view(const ArrayHeader& base, std::size_t rank, std::int64_t size) {
  ArrayHeader* view = new_header(header_bytes(rank), rank, size, base.dtype);
  view->flags = base.flags & Header::kHost;
  view->device = base.device;
  view->storage = base.storage;
  view->offset = base.offset;
  retain(*base.storage);
  return view;
}

[[gnu::noinline]] void destroy_indirect(Header* header) noexcept {
  const SizeClass size_class = header->size_class;
  if (header->has(Header::kTracer)) {
    static_cast<TracerHeader*>(header)->~TracerHeader();
    give_block(header, size_class);
    return;
  }
  auto* array = static_cast<ArrayHeader*>(header);
  set_origin(*array, Origin::data);
  if (array->storage != array) {
    release(array->storage);
  } else if (array->has(Header::kExternal) && !array->has(Header::kWritable)) {
    static_cast<ExternalHeader*>(array)->~ExternalHeader();
  } else if (array->has(Header::kExternal)) {
    backend::module_of(array->device)
        .deallocate(array->device.index(), array->memory, byte_count(*array));
    note_held(array->device, -static_cast<std::int64_t>(byte_count(*array)));
  }
  give_block(header, size_class);
}

[[gnu::noinline]] void release_observed(const Tensor& tensor) noexcept {
  count_in_census();
  HandleEvents::destroyed(tensor);
  release(&header_of(tensor));
}

const ArrayHeader& checked_array(std::string_view op, const Tensor& tensor) {
  if (checked(op, tensor).has(Header::kTracer)) {
    fail<TransformError>(op, ": a traced tensor has no memory; call this from a kernel");
  }
  return array_of(tensor);
}

}  // namespace

void throw_undefined_tensor(std::string_view op) {
  fail<ValueError>(op, ": the tensor has no value: it is default-constructed or was moved from");
}

void release(Header* header) noexcept {
  // A sole owner races with nobody, which spares most tensors the locked instruction.
  if (const std::uint32_t count = header->references.load(std::memory_order_acquire); count != 1) {
    if (is_single_threaded()) {
      header->references.store(count - 1, std::memory_order_relaxed);
      return;
    }
    if (header->references.fetch_sub(1, std::memory_order_acq_rel) != 1) {
      return;
    }
  }
  if (header->has(Header::kHost | Header::kWritable) &&
      static_cast<ArrayHeader*>(header)->origin != Origin::recipe) {
    give_block(header, header->size_class);
  } else {
    destroy_indirect(header);
  }
}

[[gnu::flatten]] void release(const Tensor& tensor) noexcept {
  if (tree::detail::is_observed()) [[unlikely]] {
    release_observed(tensor);
  } else {
    release(&header_of(tensor));
  }
}

std::int64_t checked_size(std::string_view op, Sizes shape) {
  if (shape.size() > kMaxRank) {
    fail<ShapeError>(op, ": a tensor has at most ", kMaxRank, " axes, not ", shape.size());
  }
  // The strides of an empty tensor must not overflow either.
  std::int64_t nonzero = 1;
  bool empty = false;
  for (const std::int64_t size : shape) {
    if (size < 0) {
      fail<ShapeError>(op, ": shape ", Shape(shape), " has a negative size");
    }
    empty = empty || size == 0;
    if (__builtin_mul_overflow(nonzero, std::max<std::int64_t>(size, 1), &nonzero) ||
        nonzero > kMaxSize) {
      fail<ShapeError>(op, ": shape ", Shape(shape), " is too large: its size overflows");
    }
  }
  return empty ? 0 : nonzero;
}

Tensor allocate(std::string_view op, Sizes shape, DType dtype, Device device) {
  const std::int64_t size = checked_size(op, shape);
  if (index_of(dtype) >= kDTypeCount) {
    fail<DTypeError>(op, ": ", index_of(dtype), " is not the number of a dtype");
  }
  if (device != tendril::cpu) {
    return allocate_on_device(shape, size, dtype, device);
  }
  return allocate_host(shape, size, dtype);
}

Tensor make_view(const Tensor& base, Sizes shape, Sizes strides, std::int64_t offset) {
  const std::size_t rank = shape.size();
  ArrayHeader* view = new_view(array_of(base), rank, 0);
  std::int64_t size = 1;
  bool dense = true;
  for (std::size_t axis = rank; axis-- > 0;) {
    view->layout()[axis] = shape[axis];
    view->layout()[rank + axis] = strides[axis];
    dense = dense && (shape[axis] == 1 || strides[axis] == size);
    size *= shape[axis];
  }
  view->size = size;
  if (dense || size == 0) {
    view->flags |= Header::kDense;
    set_dense_layout(*view, shape);
  }
  if (size > 0) {
    view->offset += offset * itemsize(view->dtype);
  }
  return TensorAccess::adopt(view);
}

Tensor make_dense_view(const Tensor& base, Sizes shape) {
  ArrayHeader* view = new_view(array_of(base), shape.size(), header_of(base).size);
  view->flags |= Header::kDense;
  set_dense_layout(*view, shape);
  return TensorAccess::adopt(view);
}

Extent extent_of(Sizes shape, Sizes strides) {
  Extent extent{.begin = 0, .end = 1};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0) {
      return {};
    }
    (strides[axis] < 0 ? extent.begin : extent.end) += (shape[axis] - 1) * strides[axis];
  }
  return extent;
}

}  // namespace tendril::detail

namespace tendril::backend {

Sizes strides(const Tensor& tensor) {
  const detail::ArrayHeader& array = detail::checked_array("strides", tensor);
  return {array.strides(), array.rank};
}

bool is_dense(const Tensor& tensor) {
  return detail::checked_array("is_dense", tensor).has(detail::Header::kDense);
}

void* data(const Tensor& tensor) {
  const detail::ArrayHeader& array = detail::checked_array("data", tensor);
  if (detail::is_gpu(array.device)) {
    // The caller's own work must find the elements there, and come after all that is held back.
    detail::drop_host_copy(array);
    detail::gpu_module().stream(array.device.index());
  }
  return array.data();
}

Tensor allocate(const Spec& spec) {
  return detail::allocate("allocate", spec.shape, spec.dtype, spec.device);
}

}  // namespace tendril::backend
