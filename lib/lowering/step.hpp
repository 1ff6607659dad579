#pragma once

#include <span>

#include <tendril/backend/attributes.hpp>
#include <tendril/backend/layout.hpp>

namespace tendril::detail::lowering {

class Graph;
struct Node;

/// One call of a primitive, for its `lower` rule. No tensor of it is empty.
struct Step {
  Graph& graph;
  backend::Attributes attributes;
  std::span<Node* const> inputs;
  std::span<const backend::Spec> specs;
  /// For the rule to set. If it leaves them null, the primitive's definition is lowered.
  std::span<Node*> outputs;
  /// Whether a kernel could run in its place. A rule may then refuse what the kernel does faster.
  bool is_optional;
};

}  // namespace tendril::detail::lowering
