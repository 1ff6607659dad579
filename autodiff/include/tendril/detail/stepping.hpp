#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include <tendril/detail/flat_trees.hpp>
#include <tendril/state/filter.hpp>

// What an optimizer needs of flat trees and cells.

namespace tendril::detail {

/// For each leaf, whether the filter chooses it. Throws TreeError if it has a path or a tag that no
/// leaf has.
std::vector<bool> chosen_leaves(std::string_view op, const FlatTrees& flat, const Filter& filter);

/// Replaces each leaf by what it stands for on this thread now. Throws, with the path, for one
/// without a value.
void settle(std::string_view op, FlatTrees& flat);

/// Throws DTypeError if the leaf is a Param whose value is not floating, and so would never train.
void require_trainable(std::string_view op, const FlatTrees& flat, std::size_t leaf);

bool is_frozen(const Cell& cell);

/// Whether a leaf of a gradient counts as frozen if it is all zeros. See Note [Frozen gradients].
bool may_be_frozen(const FlatTrees& gradient, std::size_t leaf);

/// Lets `change` replace the content of a cell, which it must leave defined. Outside all
/// transforms, and in an eager loop, it gets the cell's own tensor, so an op may write over it.
/// Other threads wait meanwhile, and `change` must not use that cell.
void modify(const std::shared_ptr<Cell>& cell, FunctionRef<void(Tensor&)> change);

}  // namespace tendril::detail
