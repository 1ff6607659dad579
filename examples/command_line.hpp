#pragma once

// What the examples' command lines share: `--help`, `--device`, and no argument but options.

#include <string_view>

#include <tendril/device.hpp>

/// Sets the example's flags, and gives the device that `--device` names. Throws for an argument
/// that is not an option, and if there is no such device.
tendril::Device parse_command_line(int argc, char** argv, std::string_view summary);
