#pragma once

#include "cpu/runtime/table_cache.hpp"

// The direct path of small elementwise ops must stand aside for a registered kernel. A test of its
// own would cost it a twentieth of its time, so it shares the test for a table not yet chosen.

namespace tendril::backend {
struct Primitive;
}

namespace tendril::detail::cpu {

[[gnu::cold]] const KernelTable* find_direct_kernels(const backend::Primitive& op);

/// The table whose loop may compute `op` without a dispatch, or null.
inline const KernelTable* direct_kernels(const backend::Primitive& op) {
  const KernelTable* table = cached_direct_kernels.load(std::memory_order_relaxed);
  return table != nullptr ? table : find_direct_kernels(op);
}

}  // namespace tendril::detail::cpu
