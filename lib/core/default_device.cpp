#include <utility>

#include <tendril/default_device.hpp>

#include "base/thread_state.hpp"

namespace tendril {

Device default_device() { return detail::thread_state().default_device; }

DefaultDevice::DefaultDevice(Device device)
    : previous_(std::exchange(detail::thread_state().default_device, device)) {}

DefaultDevice::~DefaultDevice() { detail::thread_state().default_device = previous_; }

}  // namespace tendril
