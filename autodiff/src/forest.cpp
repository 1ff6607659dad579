#include <algorithm>
#include <unordered_map>

#include <tendril/detail/forest.hpp>

#include "core/fail.hpp"
#include "core/tracer.hpp"
#include "leaves.hpp"
#include "state/cell.hpp"

namespace tendril::detail {
namespace {

constexpr std::size_t kUsualTrees = 4;
constexpr std::size_t kUsualLeaves = 16;
constexpr tree::detail::Memory kPool{take_pooled, give_pooled};

/// Points each slot at the first that has its cell.
void link(PooledVector<Forest::Slot>& slots) {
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
Tensors with_marked_results(const Forest& forest, const Tensors& leaves) {
  Tensors marked;
  for (const std::size_t leaf : forest.marked) {
    if (leaf < leaves.size() && tree_of(forest, leaf).argument == Forest::kResult) {
      if (marked.empty()) {
        marked = leaves;
      }
      marked[leaf] = with_frozen_mark(leaves[leaf]);
    }
  }
  return marked;
}

}  // namespace

Forest::Forest() = default;
Forest::Forest(const Forest& other) = default;
Forest::Forest(Forest&& other) noexcept = default;
Forest& Forest::operator=(const Forest& other) = default;
Forest& Forest::operator=(Forest&& other) noexcept = default;
Forest::~Forest() = default;

tree::Structure Forest::begin_tree() {
  trees.reserve(kUsualTrees);
  leaves.reserve(kUsualLeaves);
  return tree::detail::StructureAccess::empty_in(kPool);
}

void Forest::add_slot(const CellHandle& handle) {
  variables.reserve(kUsualLeaves);
  variables.push_back({leaves.size(), leaves.size(), handle.cell(), false});
  leaves.push_back(read(variables.back().cell));
}

void Forest::end_tree(tree::Structure&& structure, int argument) {
  const std::size_t first = leaves.size() - structure.size();
  if (!variables.empty() && variables.back().leaf >= first) {
    link(variables);
  }
  trees.push_back({std::move(structure), first, argument, false});
}

const Forest::Slot* Forest::variable_at(std::size_t leaf) const {
  const auto found = std::ranges::lower_bound(variables, leaf, {}, &Slot::leaf);
  return found != variables.end() && found->leaf == leaf ? &*found : nullptr;
}

Rebuilder::Rebuilder(const Forest& forest, const Tensors& leaves, Cells cells)
    : forest_(forest),
      marked_leaves_(with_marked_results(forest, leaves)),
      leaves_(marked_leaves_.empty() ? leaves : marked_leaves_),
      cells_(cells) {}

Rebuilder::~Rebuilder() = default;

CellHandle Rebuilder::handle_at(std::size_t leaf) {
  const Forest::Slot& slot = *forest_.variable_at(leaf);
  if (cells_ != Cells::fresh && !slot.is_new) {
    return cells_ == Cells::traced ? CellHandle(slot.cell, leaves_[leaf]) : CellHandle(slot.cell);
  }
  made_.resize(leaves_.size());
  CellPointer& made = made_[slot.first_leaf];
  if (!made) {
    CellTraits traits = slot.cell->traits();
    // Whether a derivative left a cell out is not inherited from the cell that it is taken by.
    const auto is_derivative = [&] {
      return cells_ == Cells::fresh && tree_of(forest_, leaf).argument != Forest::kResult;
    };
    traits.frozen = forest_.is_frozen(leaf) || (traits.frozen && !is_derivative());
    traits.may_be_frozen = traits.may_be_frozen && !is_derivative();
    made = make_cell(slot.cell->kind(), leaves_[slot.first_leaf], std::move(traits));
  }
  return CellHandle(made);
}

void require_unchanged(std::string_view op, const Forest& before, const Tensors& traced,
                       const Forest& after) {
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

void require_tied(std::string_view op, const Forest& forest) {
  // By a cell's first leaf, the last one so far.
  std::unordered_map<std::size_t, std::size_t> latest;
  for (const Forest::Slot& slot : forest.variables) {
    if (slot.first_leaf == slot.leaf || slot.cell->is_tied() ||
        !is_of_kind<kinds::Param>(&slot.cell->kind())) {
      continue;
    }
    const std::size_t earlier = std::exchange(
        latest.try_emplace(slot.first_leaf, slot.first_leaf).first->second, slot.leaf);
    if (earlier >= tree_of(forest, slot.leaf).first_leaf) {
      fail<TreeError>(op, ": one Param is both ", describe(forest, earlier), " and ",
                      describe(forest, slot.leaf),
                      ". A copy of a Variable shares its cell: make each layer anew or with "
                      "clone, or say that the sharing is meant with tied or a shared_ptr");
    }
  }
}

}  // namespace tendril::detail
