#pragma once

#include "state/leaves.hpp"

namespace tendril::detail {

/// The cotangents of the `inputs` that `needs` marks, given those of the results of `function`,
/// which has no effects. Undefined ones are zero. The backward pass is taken only when the inputs
/// have values, so it may keep as much as they call for, while its results have fixed shapes.
Tensors deferred_pullback(LeafFunction function, const Tensors& inputs, const Marks& needs,
                          const Tensors& cotangents);

}  // namespace tendril::detail
