#pragma once

// What loading and saving share of PyTorch's layout, and the conversion of a tree to it.

#include <cstddef>
#include <string_view>
#include <vector>

#include <tendril/io/parts.hpp>

#include "io/archive.hpp"

namespace tendril::io::detail {

/// The order of axes that takes a weight from [out, in, window...] to [window..., in, out].
Shape axes_from_torch(std::size_t rank);

/// The view of `transposed` from which `transpose(view, axes)` gives it back.
Tensor untransposed(const Tensor& transposed, const Shape& axes);

/// Throws TreeError if the tree has a stack of Linear layers, whose weight would pass for a Conv's.
void require_unstacked(std::string_view op, const Inventory& inventory);

/// Gives each vacant `kSecondBias` the tensor that it is like, to check a file against, and lets
/// the file lack it.
void expect_second_biases(Inventory& inventory);

/// What PyTorch's `state_dict` would hold for a tree, given the `arrays` at all of its paths. As
/// there, a shared tensor comes under each of its names.
std::vector<NamedArray> state_dict_of(const Inventory& inventory,
                                      const std::vector<NamedArray>& arrays);

}  // namespace tendril::io::detail
