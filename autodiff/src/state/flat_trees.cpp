#include <algorithm>
#include <unordered_map>

#include <tendril/detail/flat_trees.hpp>

#include "base/fail.hpp"
#include "core/tracer.hpp"
#include "state/cell.hpp"
#include "state/leaves.hpp"

namespace tendril::detail {
namespace {

constexpr std::size_t kUsualTrees = 4;
constexpr std::size_t kUsualLeaves = 16;
constexpr tree::detail::Memory kPool{take_pooled, give_pooled};

/// Points each slot at the first that has its cell.
void link(PooledVector<FlatTrees::Slot>& slots) {
  PooledVector<std::pair<const Cell*, std::size_t>> order;
  order.reserve(slots.size());
  for (std::size_t i = 0; i < slots.size(); ++i) {
    order.emplace_back(slots[i].cell.get(), i);
  }
  std::ranges::sort(order);
  for (std::size_t i = 1; i < order.size(); ++i) {
    if (order[i].first == order[i - 1].first) {
      slots[order[i].second].first_leaf = slots[order[i - 1].second].first_leaf;
    }
  }
}

/// Empty if no result is marked.
Tensors with_marked_results(const FlatTrees& flat, const Tensors& leaves) {
  Tensors marked;
  for (const std::size_t leaf : flat.marked) {
    if (leaf < leaves.size() && tree_of(flat, leaf).argument == FlatTrees::kResult) {
      if (marked.empty()) {
        marked = leaves;
      }
      marked[leaf] = with_frozen_mark(leaves[leaf]);
    }
  }
  return marked;
}

}  // namespace

FlatTrees::FlatTrees() = default;
FlatTrees::FlatTrees(const FlatTrees& other) = default;
FlatTrees::FlatTrees(FlatTrees&& other) noexcept = default;
FlatTrees& FlatTrees::operator=(const FlatTrees& other) = default;
FlatTrees& FlatTrees::operator=(FlatTrees&& other) noexcept = default;
FlatTrees::~FlatTrees() = default;

tree::Structure FlatTrees::begin_tree() {
  trees.reserve(kUsualTrees);
  leaves.reserve(kUsualLeaves);
  return tree::detail::StructureAccess::empty_in(kPool);
}

void FlatTrees::add_slot(const CellHandle& handle) {
  variables.reserve(kUsualLeaves);
  variables.push_back({leaves.size(), leaves.size(), handle.cell(), false});
  leaves.push_back(read(variables.back().cell));
}

void FlatTrees::end_tree(tree::Structure&& structure, int argument) {
  const std::size_t first = leaves.size() - structure.size();
  if (!variables.empty() && variables.back().leaf >= first) {
    link(variables);
  }
  trees.push_back({std::move(structure), first, argument, false});
}

const FlatTrees::Slot* FlatTrees::variable_at(std::size_t leaf) const {
  const auto found = std::ranges::lower_bound(variables, leaf, {}, &Slot::leaf);
  return found != variables.end() && found->leaf == leaf ? &*found : nullptr;
}

Rebuilder::Rebuilder(const FlatTrees& flat, const Tensors& leaves, Cells cells)
    : flat_(flat),
      marked_leaves_(with_marked_results(flat, leaves)),
      leaves_(marked_leaves_.empty() ? leaves : marked_leaves_),
      cells_(cells) {}

Rebuilder::~Rebuilder() = default;

CellHandle Rebuilder::handle_at(std::size_t leaf) {
  const FlatTrees::Slot& slot = *flat_.variable_at(leaf);
  if (cells_ != Cells::fresh && !slot.is_new) {
    return cells_ == Cells::traced ? CellHandle(slot.cell, leaves_[leaf]) : CellHandle(slot.cell);
  }
  made_.resize(leaves_.size());
  CellPointer& made = made_[slot.first_leaf];
  if (!made) {
    CellTraits traits = slot.cell->traits();
    // Whether a derivative left a cell out is not inherited from the cell that it is taken by.
    const auto is_derivative = [&] {
      return cells_ == Cells::fresh && tree_of(flat_, leaf).argument != FlatTrees::kResult;
    };
    traits.frozen = flat_.is_frozen(leaf) || (traits.frozen && !is_derivative());
    traits.may_be_frozen = traits.may_be_frozen && !is_derivative();
    made = make_cell(slot.cell->kind(), leaves_[slot.first_leaf], std::move(traits));
  }
  return CellHandle(made);
}

void require_unchanged(std::string_view op, const FlatTrees& before, const Tensors& traced,
                       const FlatTrees& after) {
  const auto refuse = [&](const std::string& what) {
    fail<TransformError>(op, ": the function changed ", what,
                         ", and the caller would never see that; take the argument by value or "
                         "const reference and return what is new, or hold it in a Variable and "
                         "call set");
  };
  for (std::size_t i = 0; i < before.trees.size(); ++i) {
    const tree::Structure& was = before.trees[i].structure;
    const tree::Structure& is = after.trees[i].structure;
    const auto& root = tree::detail::StructureAccess::root;
    // A tuple of references is rebuilt as another type, and then only its leaves compare.
    if (was.size() != is.size() || (&root(op, was) == &root(op, is) && was != is)) {
      const std::vector<std::string> paths = differences(was, is);
      refuse("the structure or static data of " + describe(before, before.trees[i]) +
             (paths.empty() || paths[0].empty() ? "" : " at " + paths[0]));
    }
  }
  std::size_t slot = 0;
  for (std::size_t leaf = 0; leaf < traced.size(); ++leaf) {
    if (slot < before.variables.size() && before.variables[slot].leaf == leaf) {
      if (before.variables[slot].cell != after.variables[slot].cell) {
        refuse("which cell is " + describe(before, leaf));
      }
      ++slot;
    } else if (TensorAccess::header(traced[leaf]) != TensorAccess::header(after.leaves[leaf])) {
      refuse(describe(before, leaf));
    }
  }
}

void require_tied(std::string_view op, const FlatTrees& flat) {
  // By a cell's first leaf, the last one so far.
  std::unordered_map<std::size_t, std::size_t> latest;
  for (const FlatTrees::Slot& slot : flat.variables) {
    if (slot.first_leaf == slot.leaf || slot.cell->is_tied() ||
        !is_of_kind<kinds::Param>(&slot.cell->kind())) {
      continue;
    }
    const std::size_t earlier = std::exchange(
        latest.try_emplace(slot.first_leaf, slot.first_leaf).first->second, slot.leaf);
    if (earlier >= tree_of(flat, slot.leaf).first_leaf) {
      fail<TreeError>(op, ": one Param is both ", describe(flat, earlier), " and ",
                      describe(flat, slot.leaf),
                      ". A copy of a Variable shares its cell: make each layer anew or with "
                      "clone, or say that the sharing is meant with tied or a shared_ptr");
    }
  }
}

}  // namespace tendril::detail
