#pragma once

#include "program/program.hpp"

// Note [Optimism on a GPU]
// To learn whether a derivative holds a NaN (Note [Optimism]) takes a wait, which would cut a
// program's graph in two. So checks that follow each other become one root of squares, and the
// program reads the last of those at its very end. The steps of an optimizer in between write over
// Variables, which a failed run must leave as they were. They therefore get the scale -1 if the
// root is NaN, for which the GPU's kernel does nothing.

namespace tendril::detail {

/// A simplified program with its checks on a GPU merged, and its last wait as late as is safe.
///
///     %2 = check_for_nan(%0)                %5 = root_of_squares(%0, %1)
///     %3 = check_for_nan(%1)       -->      %4 = add(%0, %1)
///     %4 = add(%2, %3)                      wait_for_check(%5)
Program with_merged_checks(Program program);

/// Whether it is such a wait. Of the steps before it, only those of optimizers may write over a
/// loan.
bool waits_for_check(const Program::Step& step);

}  // namespace tendril::detail
