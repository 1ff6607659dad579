#pragma once

#include <span>

#include "cuda/interface.hpp"

namespace tendril::detail::gpu {

/// One family's rows of the kernel table, which kernels.cpp joins.
using Entries = std::span<const Entry>;

Entries attention_kernels();
Entries concat_kernels();
Entries copy_kernels();
Entries elementwise_kernels();
Entries gather_kernels();
Entries matmul_kernels();
Entries normalization_kernels();
Entries random_kernels();
Entries reduction_kernels();
Entries scan_kernels();
Entries softmax_kernels();
Entries sorting_kernels();
Entries squares_kernels();
Entries update_kernels();

/// The row for a primitive, or null.
const Entry* find_entry(std::string_view name);

}  // namespace tendril::detail::gpu
