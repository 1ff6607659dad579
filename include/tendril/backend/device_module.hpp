#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include <tendril/backend/primitive.hpp>
#include <tendril/device.hpp>

namespace tendril::backend {

/// A kind of device: its memory, copies and kernels. Each device has one stream, which does what it
/// is given in order and may do it later. Tendril never reads device memory itself, and may call
/// any member from several threads at once.
class DeviceModule {
 public:
  DeviceModule() = default;
  DeviceModule(const DeviceModule&) = delete;
  DeviceModule& operator=(const DeviceModule&) = delete;
  virtual ~DeviceModule() = default;

  /// Such as "cuda".
  virtual std::string_view name() const = 0;

  /// At most 256.
  virtual int device_count() const = 0;

  /// `bytes` is never zero. Throws `std::bad_alloc` if the memory cannot be had.
  virtual void* allocate(int device, std::size_t bytes) = 0;

  /// Work already in the stream may still use the memory.
  virtual void deallocate(int device, void* memory, std::size_t bytes) noexcept = 0;

  /// Queues a copy from the host. The caller may reuse `from` as soon as this returns.
  virtual void upload(int device, void* to, const void* from, std::size_t bytes) = 0;

  /// Synchronises, then copies to the host.
  virtual void download(int device, void* to, const void* from, std::size_t bytes) = 0;

  /// Waits for the stream, and throws the first error that its work met.
  virtual void synchronize(int device) = 0;

  /// Looks a call up in the module's table, by the primitive's name and whatever else matters.
  /// Without a kernel the primitive's definition runs, or else its CPU kernel on copies.
  virtual Kernel find_kernel(const Call& /*call*/) const { return nullptr; }
};

/// Adds a module for the rest of the process. Throws DeviceError if its name is taken.
void register_module(std::unique_ptr<DeviceModule> module);

/// Device number `index` of the module called `name`. Throws DeviceError if there is none.
Device find_device(std::string_view name, int index = 0);

/// The module of a device. Throws DeviceError for the CPU, which is built in.
DeviceModule& module_of(Device device);

}  // namespace tendril::backend
