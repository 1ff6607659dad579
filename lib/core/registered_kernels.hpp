#pragma once

#include <atomic>

#include <tendril/backend/primitive.hpp>

// The kernels that were given to `backend::register_kernel`.

namespace tendril::detail {

struct KernelList;

/// Null while there is none, which is all that the CPU's ops then read.
extern constinit std::atomic<const KernelList*> registered_cpu_kernels;

inline bool any_registered_cpu_kernel() {
  return registered_cpu_kernels.load(std::memory_order_relaxed) != nullptr;
}

[[gnu::cold]] bool lists_cpu_kernel(const backend::Primitive& primitive);

/// Whether a path that computes `primitive` without its kernel must stand aside.
inline bool has_registered_cpu_kernel(const backend::Primitive& primitive) {
  return any_registered_cpu_kernel() && lists_cpu_kernel(primitive);
}

/// Whether one is registered for the module of `device`, whichever calls it accepts.
bool lists_kernel(const backend::Primitive& primitive, Device device);

/// The newest one that accepts the call, or null.
backend::Kernel find_registered_kernel(const backend::Call& call, Device device);

}  // namespace tendril::detail
