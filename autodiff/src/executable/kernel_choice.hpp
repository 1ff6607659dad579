#pragma once

#include "program/steps.hpp"

namespace tendril::detail {

/// A simplified program with a `kernel` step in place of each run of steps that generated code does
/// faster. A run ends at a step that cannot be lowered.
///
///     %2 = slice(%0)
///     %3 = multiply(%2, %1)         -->      %6 = kernel(%0, %1)
///     %4 = sum(%3)                           %5 = sort(%6)
///     %5 = sort(%4)
///
/// It adds the ops inside the kernels to `inlined`.
Program with_kernels(const Program& program, PrimitiveSet& inlined);

/// For tests: while it is set, every run of steps becomes a kernel, faster or not.
void force_kernels(bool forced);

}  // namespace tendril::detail
