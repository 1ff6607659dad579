#pragma once

namespace tendril::testing {

/// If `TENDRIL_TEST_DEVICES` names a shared library, loads it and calls its `extern "C" void
/// tendril_register_devices()`, once. Throws DeviceError if that fails or adds no device.
void load_outside_devices();

}  // namespace tendril::testing
