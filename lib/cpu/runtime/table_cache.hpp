#pragma once

#include <atomic>

namespace tendril::detail::cpu {

struct KernelTable;

/// `kernels()`, or null: before the first use, and while a CPU kernel is registered. Whoever
/// changes either sets it to null.
extern constinit std::atomic<const KernelTable*> cached_direct_kernels;

}  // namespace tendril::detail::cpu
