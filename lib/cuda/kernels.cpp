#include "cuda/kernels.hpp"

#include <unordered_map>

namespace tendril::detail::gpu {

const Entry* find_entry(std::string_view name) {
  // Never destroyed, since ops may run after `main`.
  static const auto* const table = [] {
    auto* by_name = new std::unordered_map<std::string_view, const Entry*>;
    for (const Entries family : {
             attention_kernels(),
             concat_kernels(),
             copy_kernels(),
             elementwise_kernels(),
             gather_kernels(),
             matmul_kernels(),
             normalization_kernels(),
             random_kernels(),
             reduction_kernels(),
             scan_kernels(),
             softmax_kernels(),
             sorting_kernels(),
             squares_kernels(),
             update_kernels(),
         }) {
      for (const Entry& entry : family) {
        by_name->emplace(entry.name, &entry);
      }
    }
    return by_name;
  }();
  const auto found = table->find(name);
  return found == table->end() ? nullptr : found->second;
}

}  // namespace tendril::detail::gpu
