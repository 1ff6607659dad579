#pragma once

// Counting the references to tensors and cells that an object holds, by destroying a copy of it.
// That is how a tree finds a tensor in a member that TENDRIL_FIELDS does not list.

#include <atomic>

namespace tendril::detail {

/// How many threads are counting, so that all others pay for one load and no thread-local access.
extern std::atomic<int> censuses_under_way;

[[gnu::cold]] void count_in_census() noexcept;

/// Called when a reference to a tensor or a cell that may have others is given up.
inline void note_released_leaf() noexcept {
  if (censuses_under_way.load(std::memory_order_relaxed) != 0) [[unlikely]] {
    count_in_census();
  }
}

}  // namespace tendril::detail
