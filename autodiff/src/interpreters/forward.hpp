#pragma once

#include "interpreters/optimism.hpp"

namespace tendril::detail {

/// Values with their tangents. An undefined tangent is zero.
struct Duals {
  Tensors values;
  Tensors tangents;
};

/// The results of `function` and their derivatives along the tangents.
Duals push_forward(LeafFunction function, Duals primals, Seeds seeds = Seeds::given);

/// The same for the forward rule of a primitive, which leaves structural zeros to its caller.
Duals push_within_rule(LeafFunction function, const Duals& primals);

/// Whether the tensor stands for any derivative at all. See `TracerKind::is_probe`.
bool is_probe(const Tensor& tensor);
bool has_probe(const backend::Forward& rule);

}  // namespace tendril::detail
