#include <array>
#include <atomic>
#include <mutex>
#include <ostream>

#include <tendril/backend/device_module.hpp>

#include "base/fail.hpp"
#include "base/fork_safe_mutex.hpp"
#include "core/cuda_loader.hpp"

namespace tendril {

struct detail::DeviceAccess {
  static Device make(std::size_t module, int index) {
    Device device;
    device.module_ = static_cast<std::uint8_t>(module);
    device.index_ = static_cast<std::uint8_t>(index);
    return device;
  }

  static std::size_t module(Device device) { return device.module_; }
};

namespace {

using detail::DeviceAccess;
using detail::fail;

constexpr int kMaxDevices = 256;

/// Entry 0 stands for the CPU. Modules are never removed, so that readers need no lock and tensors
/// may outlive `main`.
constinit std::array<backend::DeviceModule*, 256> modules{};
constinit std::atomic<std::size_t> module_count = 1;

/// The module's number, or 0.
std::size_t find_module(std::string_view name) {
  for (std::size_t module = 1; module < module_count.load(std::memory_order_acquire); ++module) {
    if (modules[module]->name() == name) {
      return module;
    }
  }
  return 0;
}

int device_count(std::size_t module) {
  return std::min(modules[module]->device_count(), kMaxDevices);
}

}  // namespace

void backend::register_module(std::unique_ptr<DeviceModule> module) {
  if (module == nullptr) {
    fail<ValueError>("register_module: the module is null");
  }
  detail::ForkSafeMutex<DeviceModule> mutex;
  const std::scoped_lock lock(mutex);
  const std::string_view name = module->name();
  if (name == "cpu" || name == "fallback" || find_module(name) != 0) {
    fail<DeviceError>("register_module: the name \"", name, "\" is taken");
  }
  if (module_count == modules.size()) {
    fail<DeviceError>("register_module: there is room for ", modules.size() - 1, " modules");
  }
  modules[module_count] = module.release();
  module_count.fetch_add(1, std::memory_order_release);
}

Device backend::find_device(std::string_view name, int index) {
  if (name == "cpu" && index == 0) {
    return cpu;
  }
  std::string reason;
  if (name == detail::kCudaModuleName && find_module(name) == 0) {
    reason = detail::load_cuda_module();
  }
  const std::size_t module = find_module(name);
  if (module == 0 || index < 0 || index >= device_count(module)) {
    std::string known;
    for (const Device device : devices()) {
      known += (known.empty() ? "" : ", ") + to_string(device);
    }
    fail<DeviceError>("there is no device ", name, ":", index, reason.empty() ? "" : ": ", reason,
                      "; this process has ", known);
  }
  return DeviceAccess::make(module, index);
}

backend::DeviceModule& backend::module_of(Device device) {
  if (device == cpu) {
    fail<DeviceError>("module_of: the CPU is built in and has no module");
  }
  return *modules[DeviceAccess::module(device)];
}

Device cuda(int index) { return backend::find_device("cuda", index); }

std::vector<Device> devices() {
  if (find_module(detail::kCudaModuleName) == 0 && detail::may_have_gpus()) {
    detail::load_cuda_module();
  }
  std::vector<Device> all{cpu};
  for (std::size_t module = 1; module < module_count.load(std::memory_order_acquire); ++module) {
    for (int index = 0; index < device_count(module); ++index) {
      all.push_back(DeviceAccess::make(module, index));
    }
  }
  return all;
}

void synchronize(Device device) {
  if (device != cpu) {
    backend::module_of(device).synchronize(device.index());
  }
}

std::string to_string(Device device) {
  if (device == cpu) {
    return "cpu";
  }
  return detail::concatenate(backend::module_of(device).name(), ':', device.index());
}

std::ostream& operator<<(std::ostream& stream, Device device) {
  return stream << to_string(device);
}

}  // namespace tendril
