#pragma once

#include <string>

namespace tendril::detail {

/// What to give dlopen for one of Tendril's modules: the file of that name beside the library or
/// program that holds this code, or else the name, for the dynamic linker to search for.
std::string locate_module(const char* file_name);

}  // namespace tendril::detail
