#pragma once

#include "optimism.hpp"

namespace tendril::detail {

/// Values with their tangents. An undefined tangent is zero.
struct Duals {
  Tensors values;
  Tensors tangents;
};

/// The results of `function` and their derivatives along the tangents.
Duals push_forward(LeafFunction function, const Duals& primals, Seeds seeds = Seeds::given);

}  // namespace tendril::detail
