#pragma once

#include <string>

#include <tendril/device.hpp>

namespace tendril::testing {

/// A Markdown table of how the CPU and the module of `device` run each primitive, found by asking
/// the module for a kernel for every call that the op table makes.
std::string ops_by_device(Device device);

}  // namespace tendril::testing
