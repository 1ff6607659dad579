#pragma once

#include <cstddef>

#include <tendril/device.hpp>

namespace tendril::testing {

/// One of two devices that behave as an accelerator does: the host cannot read their memory, and
/// their work waits for a synchronisation. They have kernels for add, multiply and sum in float32.
Device deferred_device(int index = 0);

/// How many pieces of work wait in the device's stream.
std::size_t queued_work(Device device);

/// The bytes that the device has handed out and that its stream has not yet freed.
std::size_t allocated_bytes(Device device);

}  // namespace tendril::testing
