#pragma once

#include <cstdint>

namespace tendril::testing {

/// How often this program has called `operator new`, or the pool has asked the system for a block.
std::int64_t system_allocations();

}  // namespace tendril::testing
