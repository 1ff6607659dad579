#pragma once

#include <tendril/tensor.hpp>

// The mark of a plain tensor's gradient. See Note [Frozen gradients].

namespace tendril::detail {

/// Marks a floating tracer in place, for all that refer to it. It leaves an array alone.
void mark_tracer_as_frozen(const Tensor& gradient);

}  // namespace tendril::detail
