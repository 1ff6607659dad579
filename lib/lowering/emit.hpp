#pragma once

#include "lowering/graph.hpp"

namespace tendril::detail::lowering {

/// The scalar code of a graph whose outputs are set, without lanes. See Note [Lowering]. Throws
/// Unsupported if it would be too long.
scalar::Code emit(const Graph& graph, const scalar::Target& target);

}  // namespace tendril::detail::lowering
