#pragma once

#include <cstddef>

#include "base/array_view.hpp"
#include "cpu/runtime/kernel_table.hpp"

namespace tendril::detail::cpu {

/// Applies a binary formula in float32 to a dense array of a half type and a number, whose side
/// `form` gives. `out` is dense, has that half type or is bool, and may be the array's own memory.
void map_half_and_number(std::size_t formula, Form form, const ArrayView& out,
                         const ArrayView& halves, float number);

}  // namespace tendril::detail::cpu
