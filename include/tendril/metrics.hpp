#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tendril::metrics {

/// How often a device module ran an op ("cuda::add") or left it to the CPU ("fallback::add") since
/// the last `reset`. Ops on CPU tensors are not counted.
std::int64_t counter(std::string_view name);

/// The ops that fell back to the CPU, in order of name.
std::vector<std::string> fallback_ops();

/// Sets every counter to zero.
void reset();

}  // namespace tendril::metrics
