#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tendril/backend.hpp>
#include <tendril/detail/flat_trees.hpp>

#include "state/lists.hpp"

// Checks and names for the leaves of flat trees.

namespace tendril::detail {

using Specs = PooledVector<backend::Spec>;

/// A function of leaves alone. It may overwrite one that nothing else refers to.
using LeafFunction = FunctionRef<Tensors(Tensors)>;

Specs specs_of(const Tensors& tensors);

bool has_spec(const Tensor& tensor, const backend::Spec& spec);

/// Such as "float32 [2, 3]", with the device unless it is the CPU.
std::string to_string(const backend::Spec& spec);

/// `tensors` with zeros, which are structural, in place of the undefined ones.
Tensors with_zeros(Tensors tensors, const Specs& specs);

/// The structure alone.
FlatTrees without_leaves(FlatTrees flat);

/// Such as "argument 1 at layers.0.w" or "the result".
std::string describe(const FlatTrees& flat, std::size_t leaf);
std::string describe(const FlatTrees& flat, const FlatTrees::Tree& entry);

/// By its place in the first of `all_trees` that has it, or else as captured.
std::string describe(const Cell& cell, std::initializer_list<const FlatTrees*> all_trees);

const FlatTrees::Tree& tree_of(const FlatTrees& flat, std::size_t leaf);

/// The paths at which two structures of one type differ, in shape or static data.
std::vector<std::string> differences(const tree::Structure& a, const tree::Structure& b);

/// Finds the first leaf of flat trees that has a given cell.
class CellIndex {
 public:
  explicit CellIndex(const FlatTrees& flat);

  std::optional<std::size_t> leaf_of(const Cell& cell) const;

 private:
  std::vector<std::pair<const Cell*, std::size_t>> leaves_;
};

/// The pairs of a leaf of `a` and a leaf of `b` that have one cell.
std::vector<std::pair<std::size_t, std::size_t>> shared_cells(const FlatTrees& a,
                                                              const FlatTrees& b);

/// The leaves as they stand on this thread now. Throws, with the path, for one without a value.
Tensors settled_leaves(std::string_view op, const FlatTrees& flat);

/// The specs of the leaves, which need no values. Throws, with the path, for an undefined one.
Specs declared_specs(std::string_view op, const FlatTrees& flat);

/// Throws TransformError if no leaf is both floating and chosen.
void require_floating_leaf(std::string_view op, const FlatTrees& primals);

/// The leaves of `given`, which are derivatives of the trees `like` whose leaves have `specs`;
/// those of integer leaves come back undefined. Throws, with the path and the `noun` for `given`,
/// unless structures, shapes and dtypes match.
Tensors matching_leaves(std::string_view op, std::string_view noun, const FlatTrees& given,
                        const FlatTrees& like, const Specs& specs);

}  // namespace tendril::detail
