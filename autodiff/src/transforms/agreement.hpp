#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "state/cell.hpp"
#include "state/leaves.hpp"

// The checks that control flow makes of the user's functions.

namespace tendril::detail {

/// Tree number `tree` of flat trees whose leaves have `specs`, as `name` in messages.
struct Shaped {
  const FlatTrees& flat;
  std::size_t tree;
  const Specs& specs;
  std::string_view name;
};

/// Throws, with the path, unless the two have the same structure, static data, sharing and specs.
void require_alike(std::string_view op, const Shaped& first, const Shaped& second);

/// The same, and each Variable must be new in both or the same cell in both.
void require_interchangeable(std::string_view op, const Shaped& first, const Shaped& second);

/// Throws unless what is written to a cell in a recorded loop has the spec that it has now.
void require_steady(std::string_view op, const CellPointer& cell, const backend::Spec& written,
                    const FlatTrees& arguments);

/// A 0-d bool. Throws ShapeError unless `value` has one element.
Tensor to_predicate(std::string_view op, const Tensor& value);

/// Takes the slots as the only ones there are, and points each at the first that has its cell.
void relink(std::span<FlatTrees::Slot> slots);

/// Follows the carry of a loop, which is the first tree of its arguments and of its results. Each
/// Variable in it is passed on, and then gets the last value; or is replaced by a new one, and then
/// must not be written.
class CarryCheck {
 public:
  CarryCheck(std::string_view op, FlatTrees& arguments);

  std::size_t size() const { return specs_.size(); }
  const CellIndex& index() const { return index_; }
  bool holds(const Cell& cell) const { return index_.leaf_of(cell).value_or(size()) < size(); }

  /// The results of one step, whose leaves have `specs`.
  void check(const FlatTrees& results, const Specs& specs);

  /// For a cell that the carry holds.
  void note_write(const Cell& cell) { written_[index_.leaf_of(cell).value_or(0)] = true; }

  /// Gives the arguments cells of their own for the Variables that the body has replaced, so that a
  /// capture of the first carry does not read as a later one. Returns whether any is new to that.
  bool detach_replaced();

  /// Makes the writes, given the last carry, and returns that as flat trees.
  FlatTrees finish(const Tensors& last) const;

 private:
  std::string_view op_;
  FlatTrees& arguments_;
  CellIndex index_;
  Specs specs_;
  std::vector<bool> written_;
  std::vector<bool> replaced_;
  std::vector<bool> detached_;
  /// By leaf, those of the Variables that the body replaces.
  std::vector<CellTraits> traits_;
  /// Those of the body's results.
  std::vector<std::size_t> marked_;
};

}  // namespace tendril::detail
