#include <utility>

#include <tendril/default_device.hpp>

namespace tendril {
namespace {

constinit thread_local Device current;

}  // namespace

Device default_device() { return current; }

DefaultDevice::DefaultDevice(Device device) : previous_(std::exchange(current, device)) {}

DefaultDevice::~DefaultDevice() { current = previous_; }

}  // namespace tendril
