// Neither side of an exchange can see the other's queued work. So whoever lets go of the memory
// last waits for the whole GPU, before its owner may use the memory for something else.

#include <algorithm>
#include <bit>
#include <memory>

#include <tendril/detail/gpu_exchange.hpp>

#include "base/fail.hpp"
#include "core/external.hpp"
#include "core/gpu.hpp"
#include "core/host_copy.hpp"
#include "core/tracer.hpp"

namespace tendril::detail {
namespace {

std::shared_ptr<const void> kept_until_idle(std::shared_ptr<const void> owner, Device device) {
  const void* address = owner.get();
  return {address, [owner = std::move(owner), device](const void* /*address*/) mutable {
            gpu_module().drain(device.index());
            owner.reset();
          }};
}

/// The handle 0 would be either default stream, depending on how a caller was compiled.
CUstream_st* stream_at(std::string_view op, std::intptr_t number) {
  if (number <= 0) {
    fail<ValueError>(op, ": ", number, " is not a stream; give a cudaStream_t, 1 for the legacy ",
                     "default stream, 2 for the thread's own, or -1 for no ordering");
  }
  return std::bit_cast<CUstream_st*>(number);
}

/// A fresh dense array with the same elements.
Tensor copy_of(const Tensor& array) {
  const ArrayHeader& header = array_of(array);
  if (!header.has(Header::kDense)) {
    return dense_gpu_array(array);
  }
  Tensor copy = allocate("to_dlpack", sizes_of(header), header.dtype, header.device);
  const auto as_bytes = [](const ArrayHeader& each) {
    return gpu::View{each.data(), 0, uint8, 1, {each.size * itemsize(each.dtype)}, {1}};
  };
  const std::array views{as_bytes(header), as_bytes(array_of(copy))};
  gpu_module().run(header.device.index(), *gpu_module().find("contiguous"),
                   {.inputs = {views.data(), 1}, .outputs = {&views[1], 1}});
  return copy;
}

}  // namespace

RawView export_from_gpu(Tensor tensor, Consumer consumer, std::optional<std::intptr_t> stream) {
  constexpr std::string_view kOp = "to_dlpack";
  // It is shared only if the caller gave up the last reference.
  const Tensor given = std::move(tensor);
  const Tensor& array = concrete(kOp, given);
  const ArrayHeader& header = array_of(array);
  if (!is_gpu(header.device)) {
    fail<DeviceError>(kOp, ": the tensor is on ", header.device, "; move it with to(cpu) first");
  }
  const bool steps_forward = std::ranges::all_of(Sizes(header.strides(), header.rank),
                                                 [](std::int64_t stride) { return stride > 0; });
  const bool is_safe =
      consumer == Consumer::only_reads || (!is_tracer(given) && is_reusable(header));
  drop_host_copy(header);
  RawView view = export_view(steps_forward && is_safe ? array : copy_of(array));
  const int device = header.device.index();
  CUstream_st* own = gpu_module().stream(device);
  if (stream) {
    gpu_module().order(device, own, stream_at(kOp, *stream));
  }
  view.owner = kept_until_idle(std::move(view.owner), header.device);
  return view;
}

Tensor import_to_gpu(RawView view, DType dtype, Device device,
                     std::optional<std::intptr_t> stream) {
  constexpr std::string_view kOp = "from_dlpack";
  CUstream_st* own = gpu_module().stream(device.index());
  if (stream) {
    gpu_module().order(device.index(), stream_at(kOp, *stream), own);
  }
  return wrap_external(view.data, dtype, view.shape, view.strides,
                       kept_until_idle(std::move(view.owner), device),
                       {.op = kOp, .device = device});
}

}  // namespace tendril::detail
