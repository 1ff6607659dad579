// The core's side of the CUDA module. See Note [The CUDA module's boundary].

#include "core/cuda_loader.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <memory>
#include <utility>
#include <vector>

#include <absl/container/inlined_vector.h>
#include <dlfcn.h>

#include <tendril/backend/cuda.hpp>
#include <tendril/backend/device_module.hpp>
#include <tendril/detail/held_launches.hpp>

#include "base/counters.hpp"
#include "base/fail.hpp"
#include "base/module_file.hpp"
#include "core/array.hpp"
#include "core/gpu.hpp"
#include "core/host_copy.hpp"
#include "core/owned_attributes.hpp"

namespace tendril::detail {
namespace {

using backend::Call;
using Views = absl::InlinedVector<gpu::View, 4>;

constexpr const char* kModuleFile = "libtendril_cuda.so." TENDRIL_VERSION;

constinit gpu::Module* gpus = nullptr;
constinit std::atomic<const backend::DeviceModule*> registered = nullptr;

void describe(const Tensor& tensor, gpu::View& view) {
  const ArrayHeader& array = array_of(tensor);
  view.data = array.data();
  view.dtype = array.dtype;
  view.rank = array.rank;
  std::ranges::copy(sizes_of(array), view.shape);
  std::copy_n(array.strides(), array.rank, view.strides);
}

/// See Note [Numbers on a GPU].
void pass_numbers(const Call& call, const gpu::Entry& entry, Views& inputs) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const ArrayHeader& array = array_of(call[i]);
    const HostCopy* copy = known_copy_of(array);
    if (copy != nullptr && array.size > 0 && entry.takes_number != nullptr &&
        entry.takes_number(i, inputs[i])) {
      const auto offset = static_cast<std::size_t>(array.offset);
      std::memcpy(&inputs[i].number, &copy->bytes[offset], HostCopy::kBytes - offset);
      inputs[i].data = nullptr;
    } else {
      write_host_copy(array);
    }
  }
}

/// Runs the CPU's kernel if the host has all the inputs and can keep the output.
bool compute_on_host(const Call& call, const Tensor& output) {
  const ArrayHeader& array = array_of(output);
  const auto is_known = [](const backend::Input& input) {
    return known_copy_of(array_of(*input)) != nullptr;
  };
  if (call.primitive.kernel == nullptr || host_copy_of(array) == nullptr ||
      !std::ranges::all_of(call.inputs, is_known)) {
    return false;
  }
  absl::InlinedVector<Tensor, 3> copies;
  for (const backend::Input& input : call.inputs) {
    copies.push_back(from_host_copy(array_of(*input)));
  }
  const absl::InlinedVector<backend::Input, 3> inputs(copies.begin(), copies.end());
  Tensor result = allocate_host(sizes_of(array), array.size, array.dtype);
  call.primitive.kernel({call.primitive, inputs, call.attributes}, {&result, 1});
  return keep_on_host(array, result);
}

gpu::Job job_without_outputs(const Call& call, Views& inputs) {
  inputs.reserve(call.inputs.size());
  for (const backend::Input& input : call.inputs) {
    describe(*input, inputs.emplace_back());
  }
  return {.inputs = inputs,
          .attribute_type = OwnedAttributes::type_of(call.attributes),
          .attribute_value = OwnedAttributes::address_of(call.attributes)};
}

class LateTensor final : public gpu::LateOutput {
 public:
  LateTensor(Tensor& output, Device device) : output_(output), device_(device) {}

  gpu::View allocate(std::int64_t count, DType dtype) override {
    output_ = backend::allocate({Shape{count}, dtype, device_});
    gpu::View view;
    describe(output_, view);
    return view;
  }

 private:
  Tensor& output_;
  Device device_;
};

void run_in_module(const Call& call, std::span<Tensor> outputs) {
  const gpu::Entry& entry = *gpus->find(call.primitive.name);
  // Such kernels cannot fail, and a failure on the host would come too early.
  if (entry.takes_number != nullptr && outputs.size() == 1 && compute_on_host(call, outputs[0])) {
    return;
  }
  const bool is_late = call.primitive.data_dependent_shape;
  const Device device = is_late ? call[0].device() : outputs[0].device();
  Views inputs;
  Views results;
  gpu::Job job = job_without_outputs(call, inputs);
  pass_numbers(call, entry, inputs);
  for (const Tensor& output : outputs.first(is_late ? 0 : outputs.size())) {
    if (HostCopy* stale = host_copy_of(array_of(output))) {
      stale->state = HostCopy::State::absent;
    }
    describe(output, results.emplace_back());
  }
  LateTensor late(outputs[0], device);
  job.outputs = results;
  job.late_output = is_late ? &late : nullptr;
  gpus->run(device.index(), entry, job);
}

/// A user's primitive may have the name of one of Tendril's, and must not get its kernel.
bool is_builtin(const backend::Primitive& primitive) {
  static const auto* const sorted = [] {
    const std::span all = backend::primitives();
    auto* addresses = new std::vector(all.begin(), all.end());
    std::ranges::sort(*addresses);
    return addresses;
  }();
  return std::ranges::binary_search(*sorted, &primitive);
}

class CudaModule final : public backend::DeviceModule {
 public:
  std::string_view name() const override { return kCudaModuleName; }
  int device_count() const override { return gpus->device_count(); }

  void* allocate(int device, std::size_t bytes) override { return gpus->allocate(device, bytes); }

  void deallocate(int device, void* memory, std::size_t bytes) noexcept override {
    gpus->deallocate(device, memory, bytes);
  }

  void upload(int device, void* to, const void* from, std::size_t bytes) override {
    gpus->upload(device, to, from, bytes);
  }

  void download(int device, void* to, const void* from, std::size_t bytes) override {
    gpus->download(device, to, from, bytes);
  }

  void synchronize(int device) override { gpus->synchronize(device); }

  backend::Kernel find_kernel(const Call& call) const override {
    const gpu::Entry* entry = gpus->find(call.primitive.name);
    if (entry == nullptr || !is_builtin(call.primitive)) {
      return nullptr;
    }
    Views inputs;
    const bool accepted =
        entry->accepts == nullptr || entry->accepts(job_without_outputs(call, inputs));
    return accepted ? run_in_module : nullptr;
  }
};

const char* chosen_module() {
  const char* path = std::getenv("TENDRIL_CUDA_MODULE");
  return path != nullptr && *path != '\0' ? path : nullptr;
}

std::string try_loading() {
  const char* chosen = chosen_module();
  const std::string path = chosen != nullptr ? chosen : locate_module(kModuleFile);
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    return concatenate("the CUDA module cannot be loaded (", dlerror(),
                       "); build Tendril where nvcc is found, or name the module's file in "
                       "TENDRIL_CUDA_MODULE");
  }
  const auto open =
      reinterpret_cast<decltype(&tendril_cuda_module)>(dlsym(library, "tendril_cuda_module"));
  const auto count = [](std::string_view name) { count_event(kCudaModuleName, name); };
  gpus = open == nullptr ? nullptr : open(TENDRIL_VERSION, count);
  if (gpus == nullptr) {
    return concatenate(path, " is not the CUDA module of Tendril " TENDRIL_VERSION);
  }
  if (gpus->device_count() == 0) {
    return concatenate("no GPU was found (", gpus->obstacle(), ")");
  }
  auto module = std::make_unique<CudaModule>();
  registered = module.get();
  backend::register_module(std::move(module));
  return {};
}

}  // namespace

bool may_have_gpus() {
  static const bool has_driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL) != nullptr;
  return has_driver || chosen_module() != nullptr;
}

const std::string& load_cuda_module() {
  static const auto* const obstacle = new std::string(try_loading());
  return *obstacle;
}

bool is_gpu(Device device) {
  return device != tendril::cpu && &backend::module_of(device) == registered;
}

gpu::Module& gpu_module() { return *gpus; }

bool has_gpu_kernel(const backend::Primitive& primitive) {
  return gpus->find(primitive.name) != nullptr && is_builtin(primitive);
}

Tensor dense_gpu_array(const Tensor& array) {
  const ArrayHeader& from = array_of(array);
  if (from.has(Header::kDense)) {
    return array;
  }
  write_host_copy(from);
  Tensor copy = allocate("contiguous", sizes_of(from), from.dtype, from.device);
  Views views(2);
  describe(array, views[0]);
  describe(copy, views[1]);
  // A kernel sees a complex number as its two parts.
  for (gpu::View& view : std::span(views).first(is_complex(from.dtype) ? 2 : 0)) {
    if (view.rank == gpu::kMaxRank) {
      fail<ShapeError>("contiguous: a complex tensor has at most ", gpu::kMaxRank - 1, " axes");
    }
    std::for_each_n(view.strides, view.rank, [](std::int64_t& stride) { stride *= 2; });
    view.dtype = component_dtype(view.dtype);
    view.shape[view.rank] = 2;
    view.strides[view.rank++] = 1;
  }
  gpus->run(from.device.index(), *gpus->find("contiguous"),
            {.inputs = {views.data(), 1}, .outputs = {&views[1], 1}});
  return copy;
}

HeldLaunches::HeldLaunches(Device device, gpu::Replay* replay) : replay_(replay) {
  if (is_gpu(device)) {
    gpus->hold(device.index(), replay);
    device_ = device;
  }
}

void HeldLaunches::release() {
  if (device_ != tendril::cpu) {
    gpus->release(std::exchange(device_, tendril::cpu).index(), replay_);
  }
}

HeldLaunches::~HeldLaunches() {
  try {
    release();
  } catch (const std::exception&) {
    // Something is still held only while another exception is on its way.
    return;
  }
}

}  // namespace tendril::detail

CUstream_st* tendril::backend::cuda_stream(Device device) {
  if (!detail::is_gpu(device)) {
    detail::fail<DeviceError>("cuda_stream: ", device, " is not a GPU of the CUDA module");
  }
  return detail::gpus->stream(device.index());
}
