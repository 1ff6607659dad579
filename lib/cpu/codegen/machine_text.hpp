#pragma once

#include <span>
#include <vector>

#include "cpu/codegen/assembler.hpp"

namespace tendril::detail::cpu {

/// A copy of machine code in pages of its own, which are never writable and executable at once and
/// are unmapped with it. `labels` has the offset of each. It is null if the system refuses.
std::unique_ptr<Text> machine_text(std::span<const std::byte> code,
                                   std::vector<std::size_t> labels);

}  // namespace tendril::detail::cpu
