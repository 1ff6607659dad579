#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tendril/backend.hpp>
#include <tendril/detail/forest.hpp>

// Checks and names for the leaves of forests.

namespace tendril::detail {

using Specs = PooledVector<backend::Spec>;

/// A function of leaves alone.
using LeafFunction = FunctionRef<Tensors(const Tensors&)>;

/// The elements of `list` from `begin`: `count` of them, or all.
template <class T, class Allocator>
std::vector<T, Allocator> part(const std::vector<T, Allocator>& list, std::size_t begin,
                               std::optional<std::size_t> count = std::nullopt) {
  const auto first = list.begin() + static_cast<std::ptrdiff_t>(begin);
  return {first, count ? first + static_cast<std::ptrdiff_t>(*count) : list.end()};
}

template <class List, std::same_as<List>... Rest>
List joined_lists(List first, const Rest&... rest) {
  (first.insert(first.end(), rest.begin(), rest.end()), ...);
  return first;
}

bool any_marked(const std::vector<bool>& marks);

Specs specs_of(const Tensors& tensors);

bool has_spec(const Tensor& tensor, const backend::Spec& spec);

/// Such as "float32 [2, 3]", with the device unless it is the CPU.
std::string to_string(const backend::Spec& spec);

/// `tensors` with zeros, which are structural, in place of the undefined ones.
Tensors with_zeros(Tensors tensors, const Specs& specs);

/// The structure alone.
Forest without_leaves(Forest forest);

/// Such as "argument 1 at layers.0.w" or "the result".
std::string describe(const Forest& forest, std::size_t leaf);
std::string describe(const Forest& forest, const Forest::Tree& entry);

/// By its place in the first of `forests` that has it, or else as captured.
std::string describe(const Cell& cell, std::initializer_list<const Forest*> forests);

const Forest::Tree& tree_of(const Forest& forest, std::size_t leaf);

/// The paths at which two structures of one type differ, in shape or static data.
std::vector<std::string> differences(const tree::Structure& a, const tree::Structure& b);

/// Finds the first leaf of a forest that has a given cell.
class CellIndex {
 public:
  explicit CellIndex(const Forest& forest);

  std::optional<std::size_t> leaf_of(const Cell& cell) const;

 private:
  std::vector<std::pair<const Cell*, std::size_t>> leaves_;
};

/// The pairs of a leaf of `a` and a leaf of `b` that have one cell.
std::vector<std::pair<std::size_t, std::size_t>> shared_cells(const Forest& a, const Forest& b);

/// The leaves as they stand on this thread now. Throws, with the path, for one without a value.
Tensors settled_leaves(std::string_view op, const Forest& forest);

/// Throws TransformError if no leaf is both floating and chosen.
void require_floating_leaf(std::string_view op, const Forest& primals);

/// The leaves of `given`, which are derivatives of the trees `like` whose leaves have `specs`;
/// those of integer leaves come back undefined. Throws, with the path and the `noun` for `given`,
/// unless structures, shapes and dtypes match.
Tensors matching_leaves(std::string_view op, std::string_view noun, const Forest& given,
                        const Forest& like, const Specs& specs);

}  // namespace tendril::detail
