// The core's side of the CUDA module. See Note [The CUDA module's boundary].

#include "core/cuda_loader.hpp"

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <vector>

#include <absl/container/inlined_vector.h>
#include <dlfcn.h>

#include <tendril/backend/cuda.hpp>
#include <tendril/backend/device_module.hpp>

#include "base/fail.hpp"
#include "base/module_file.hpp"
#include "core/array.hpp"
#include "core/owned_attributes.hpp"
#include "cuda/interface.hpp"

namespace tendril::detail {
namespace {

using backend::Call;
using Views = absl::InlinedVector<gpu::View, 4>;

constexpr const char* kModuleFile = "libtendril_cuda.so." TENDRIL_VERSION;

constinit gpu::Module* gpus = nullptr;

void describe(const Tensor& tensor, gpu::View& view) {
  const ArrayHeader& array = array_of(tensor);
  view.data = array.data();
  view.dtype = array.dtype;
  view.rank = array.rank;
  std::ranges::copy(sizes_of(array), view.shape);
  std::copy_n(array.strides(), array.rank, view.strides);
}

gpu::Job job_without_outputs(const Call& call, Views& inputs) {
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
  const bool is_late = call.primitive.data_dependent_shape;
  const Device device = is_late ? call[0].device() : outputs[0].device();
  Views inputs;
  Views results;
  gpu::Job job = job_without_outputs(call, inputs);
  for (const Tensor& output : outputs.first(is_late ? 0 : outputs.size())) {
    describe(output, results.emplace_back());
  }
  LateTensor late(outputs[0], device);
  job.outputs = results;
  job.late_output = is_late ? &late : nullptr;
  gpus->run(device.index(), *gpus->find(call.primitive.name), job);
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
  gpus = open == nullptr ? nullptr : open(TENDRIL_VERSION);
  if (gpus == nullptr) {
    return concatenate(path, " is not the CUDA module of Tendril " TENDRIL_VERSION);
  }
  if (gpus->device_count() == 0) {
    return concatenate("no GPU was found (", gpus->obstacle(), ")");
  }
  backend::register_module(std::make_unique<CudaModule>());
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

}  // namespace tendril::detail

CUstream_st* tendril::backend::cuda_stream(Device device) {
  if (device == tendril::cpu || dynamic_cast<detail::CudaModule*>(&module_of(device)) == nullptr) {
    detail::fail<DeviceError>("cuda_stream: ", device, " is not a GPU of the CUDA module");
  }
  return detail::gpus->stream(device.index());
}
