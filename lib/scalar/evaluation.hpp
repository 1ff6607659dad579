#pragma once

#include "scalar/code.hpp"

namespace tendril::detail::scalar {

/// Computes the lanes of an instruction from those of its operands. `out` may be one of them.
using Evaluation = void (*)(std::byte* out, const std::byte* a, const std::byte* b,
                            const std::byte* c, int lanes);

/// What the ops from `add` to `convert` mean. It is null for the others.
Evaluation evaluation_of(const Instruction& instruction);

}  // namespace tendril::detail::scalar
