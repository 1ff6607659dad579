#pragma once

#include <tendril/device.hpp>

namespace tendril {

/// Where this thread's constructors and samplers put their results: the CPU, unless a DefaultDevice
/// is alive. An op on tensors always runs where they are.
Device default_device();

/// Replaces this thread's default device while it is alive.
class DefaultDevice {
 public:
  [[nodiscard]] explicit DefaultDevice(Device device);
  DefaultDevice(const DefaultDevice&) = delete;
  DefaultDevice& operator=(const DefaultDevice&) = delete;
  ~DefaultDevice();

 private:
  Device previous_;
};

}  // namespace tendril
