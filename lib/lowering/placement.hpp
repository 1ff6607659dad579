#pragma once

#include <vector>

#include <absl/container/flat_hash_map.h>

#include "lowering/axes.hpp"

namespace tendril::detail::lowering {

/// For each axis of a node, the loop that runs over it, or -1.
using Loops = absl::InlinedVector<int, 4>;

/// Loops in which some nodes are computed whole, together with all that is not kept for them.
struct Nest {
  struct Root {
    const Node* node;
    Loops loops;
  };

  /// Outermost first. There may be none.
  Shape sizes{};
  std::vector<Root> roots{};
  /// If it is set, the nest is this update or Control instead.
  const Node* barrier = nullptr;
};

/// What must become of a node's elements, from the least to the most.
enum class Need : std::uint8_t {
  none,
  kept,    ///< They are read after its nest. A view passes this on to its operand.
  memory,  ///< They are read at positions that are not constants. A view passes this on too.
  dense,   ///< They are in row-major memory.
};

struct Placement {
  /// In the order in which they run.
  absl::flat_hash_map<const Block*, std::vector<Nest>> nests;
  // By node.
  std::vector<Need> needs;
  /// The number of the last node that reads it, directly or through views.
  std::vector<std::size_t> last_readers;
};

/// Goes backwards through each block. A node whose readers all want the same elements in the same
/// loops is computed there, and so is one that is cheap. Any other is a root of an earlier nest.
/// Nests that have the same loops and do not depend on each other are one.
///
///     %1 = subtract(x[:, newaxis], y)        for i, j:
///     %2 = square(%1)                  -->     %3[i, j] = sum over k of (x[i, k] - y[j, k])^2
///     %3 = sum(%2, axes=[2])
Placement place_nodes(const Graph& graph, const Axes& axes);

}  // namespace tendril::detail::lowering
