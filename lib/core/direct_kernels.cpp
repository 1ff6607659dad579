#include "core/direct_kernels.hpp"

#include "core/registered_kernels.hpp"
#include "cpu/runtime/kernel_table.hpp"

namespace tendril::detail::cpu {

const KernelTable* find_direct_kernels(const backend::Primitive& op) {
  if (registered_cpu_kernels == nullptr) {
    cached_direct_kernels = &kernels();
    // Another thread may have registered one meanwhile, and cleared the cache before that store.
    if (registered_cpu_kernels != nullptr) {
      cached_direct_kernels = nullptr;
    }
  }
  return has_registered_cpu_kernel(op) ? nullptr : &kernels();
}

}  // namespace tendril::detail::cpu
