#pragma once

#include "scalar/builder.hpp"

namespace tendril::detail::scalar {

struct ArrangedCode {
  Code code;
  /// For a run on one thread, where one addition of the processor takes 1.
  double time;
};

/// Takes code without lanes, and arranges its loops for the target. Independent loops get lanes
/// and threads, short bodies are unrolled, and long sums are added in blocks, which bounds their
/// rounding error. No result depends on the number of threads.
///
///     for %0 < 10 {                    for %0 < 2 {
///       %1 = load f64 ...     -->        %1 = load f64x4 ...
///     }                                }
///                                      %2 = load f64x2 ...
///
/// Where lanes disagree on a test, the region runs while any lane needs it, and the others keep
/// their values and raise no error.
ArrangedCode arrange_loops(Code code, const Target& target);

}  // namespace tendril::detail::scalar
