#pragma once

#include <atomic>

// The direct path of small elementwise ops must stand aside for a registered kernel. A test of its
// own would cost it a twentieth of its time, so it shares the test for a table not yet chosen.

namespace tendril::backend {
struct Primitive;
}

namespace tendril::detail::cpu {

struct KernelTable;

/// `kernels()`, or null: before the first use, and while a CPU kernel is registered. Whoever
/// changes either sets it to null.
extern constinit std::atomic<const KernelTable*> cached_direct_kernels;

[[gnu::cold]] const KernelTable* find_direct_kernels(const backend::Primitive& op);

/// The table whose loop may compute `op` without a dispatch, or null.
inline const KernelTable* direct_kernels(const backend::Primitive& op) {
  const KernelTable* table = cached_direct_kernels.load(std::memory_order_relaxed);
  return table != nullptr ? table : find_direct_kernels(op);
}

}  // namespace tendril::detail::cpu
