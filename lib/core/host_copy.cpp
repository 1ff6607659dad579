#include "core/host_copy.hpp"

#include <cstring>

#include <tendril/backend/device_module.hpp>

#include "base/counters.hpp"

namespace tendril::detail {
namespace {

using State = HostCopy::State;

std::size_t bytes_of(const Header& header) {
  return static_cast<std::size_t>(header.size * itemsize(header.dtype));
}

}  // namespace

Tensor from_host_copy(const ArrayHeader& array) {
  const ArrayHeader& storage = *array.storage;
  const std::int64_t count = static_cast<std::int64_t>(bytes_of(storage)) / itemsize(array.dtype);
  const Tensor all = allocate_host({&count, 1}, count, array.dtype);
  std::memcpy(array_of(all).data(), host_copy_of(array)->bytes.data(), bytes_of(array_of(all)));
  return make_view(all, sizes_of(array), {array.strides(), array.rank},
                   array.offset / itemsize(array.dtype));
}

bool keep_on_host(const ArrayHeader& array, const Tensor& elements) {
  HostCopy* copy = host_copy_of(array);
  if (copy != nullptr) {
    std::memcpy(copy->bytes.data(), array_of(elements).data(), bytes_of(array));
    copy->state = State::pending;
  }
  return copy != nullptr;
}

void write_host_copy(const ArrayHeader& array) {
  HostCopy* copy = host_copy_of(array);
  if (copy == nullptr || copy->state != State::pending) {
    return;
  }
  // Two threads may both get here. Each has then queued the same bytes before its own kernel.
  backend::DeviceModule& module = backend::module_of(array.device);
  const std::size_t bytes = bytes_of(*array.storage);
  add_sample(module.name(), "upload_bytes", static_cast<double>(bytes));
  module.upload(array.device.index(), array.storage->memory, copy->bytes.data(), bytes);
  State pending = State::pending;
  copy->state.compare_exchange_strong(pending, State::written);
}

void drop_host_copy(const ArrayHeader& array) {
  write_host_copy(array);
  if (HostCopy* copy = host_copy_of(array)) {
    copy->state = State::absent;
  }
}

}  // namespace tendril::detail
