#pragma once

// The option --device, which the examples share.

#include <tendril/device.hpp>

/// The device that the parsed command line names. Throws if there is no such device.
tendril::Device device_flag();

/// Parses the command line of an example that has no other option, and gives `device_flag()`.
tendril::Device parse_device_flag(int argc, char** argv, const char* summary);
