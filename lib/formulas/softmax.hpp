#pragma once

// Note [The leading class]
// The derivatives of softmax and log_softmax hold 1 - p, which is lost to rounding as a probability
// p nears 1. At most one class of a row is that likely, and it is treated apart.
//
// For softmax, adding a constant to a row of the cotangent d changes nothing, so the leader's entry
// is first taken from all of them. For log_softmax, the leader's d - p sum(d) is computed as
// -d expm1(log p) - p sum(the other d).

namespace tendril::detail::formula {

/// A class leads if its probability, or the logarithm of that, is larger than this.
inline constexpr float kLeadingProbability = 0.75F;
inline constexpr float kLeadingLogarithm = -0.25F;

}  // namespace tendril::detail::formula
