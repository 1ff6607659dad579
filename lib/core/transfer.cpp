#include "core/transfer.hpp"

#include <tendril/backend/device_module.hpp>

#include "base/counters.hpp"
#include "core/array.hpp"
#include "core/gpu.hpp"
#include "core/host_copy.hpp"
#include "cpu/layout/copy.hpp"

namespace tendril::detail {
namespace {

/// Copies the whole stretch of memory that the array touches, so it needs no kernel on the device.
/// A GPU first closes the gaps.
Tensor download(const Tensor& array) {
  const ArrayHeader& from = array_of(array);
  if (known_copy_of(from) != nullptr) {
    return from_host_copy(from);
  }
  const Sizes strides(from.strides(), from.rank);
  const Extent extent = extent_of(sizes_of(from), strides);
  const std::int64_t count = extent.end - extent.begin;
  if (count > from.size && is_gpu(from.device)) {
    return download(dense_gpu_array(array));
  }
  const Tensor stretch = allocate("to", Sizes(&count, 1), from.dtype);
  if (count > 0) {
    backend::DeviceModule& module = backend::module_of(from.device);
    const auto bytes = static_cast<std::size_t>(count * itemsize(from.dtype));
    add_sample(module.name(), "download_bytes", static_cast<double>(bytes));
    const TimedScope timed(module.name(), "download_seconds");
    module.download(from.device.index(), array_of(stretch).data(),
                    from.data() + extent.begin * itemsize(from.dtype), bytes);
  }
  return make_view(stretch, sizes_of(from), strides, -extent.begin);
}

Tensor upload(const Tensor& array, Device device) {
  const Tensor dense = dense_host_array(array);
  const ArrayHeader& from = array_of(dense);
  Tensor copy = allocate("to", sizes_of(from), from.dtype, device);
  if (from.size > 0 && !(is_gpu(device) && keep_on_host(array_of(copy), dense))) {
    backend::DeviceModule& module = backend::module_of(device);
    const auto bytes = static_cast<std::size_t>(from.size * itemsize(from.dtype));
    add_sample(module.name(), "upload_bytes", static_cast<double>(bytes));
    const TimedScope timed(module.name(), "upload_seconds");
    module.upload(device.index(), array_of(copy).data(), from.data(), bytes);
  }
  return copy;
}

}  // namespace

Tensor transfer(const Tensor& array, Device device) {
  if (array.device() == device) {
    return array;
  }
  Tensor host = array.device() == tendril::cpu ? array : download(array);
  return device == tendril::cpu ? host : upload(host, device);
}

Tensor dense_host_array(const Tensor& array) {
  const ArrayHeader& from = array_of(array);
  if (from.has(Header::kDense)) {
    return array;
  }
  Tensor copy = allocate_host(sizes_of(from), from.size, from.dtype);
  cpu::copy(view_of(copy), view_of(array));
  return copy;
}

}  // namespace tendril::detail
