#pragma once

// Counting the references to tensors and cells that an object holds, by destroying a copy of it.
// That is how a tree finds a tensor in a member that TENDRIL_FIELDS does not list.

#include "base/thread_state.hpp"

namespace tendril::detail {

/// Called, while handles are observed, when a reference to a tensor or a cell is given up.
inline void count_in_census() noexcept { ++thread_state().released_leaves; }

}  // namespace tendril::detail
