#include "transforms/agreement.hpp"

#include <unordered_map>

#include <tendril/ops/manipulation.hpp>

#include "base/fail.hpp"
#include "core/tracer.hpp"

namespace tendril::detail {
namespace {

std::string at(const std::string& path) { return path.empty() ? "" : " at " + path; }

[[noreturn]] void throw_other_spec(const std::string& message, const backend::Spec& a,
                                   const backend::Spec& b) {
  if (a.shape != b.shape) {
    throw ShapeError(message);
  }
  if (a.dtype != b.dtype) {
    throw DTypeError(message + "; convert one with astype");
  }
  throw DeviceError(message);
}

/// Calls `visit(offset, a, b)` for each pair of Variables in two trees of one structure.
template <class Visit>
void for_each_variable(const Shaped& first, const Shaped& second, const Visit& visit) {
  const FlatTrees::Tree& a = first.flat.trees[first.tree];
  const FlatTrees::Tree& b = second.flat.trees[second.tree];
  for (const FlatTrees::Slot& slot : first.flat.variables) {
    if (slot.leaf >= a.first_leaf && slot.leaf < a.first_leaf + a.structure.size()) {
      const std::size_t offset = slot.leaf - a.first_leaf;
      visit(offset, slot, *second.flat.variable_at(b.first_leaf + offset));
    }
  }
}

}  // namespace

void require_alike(std::string_view op, const Shaped& first, const Shaped& second) {
  const FlatTrees::Tree& a = first.flat.trees[first.tree];
  const FlatTrees::Tree& b = second.flat.trees[second.tree];
  if (a.structure != b.structure) {
    tree::detail::require_same_shape(op, a.structure, first.name, b.structure, second.name);
    if (const auto paths = differences(a.structure, b.structure); !paths.empty()) {
      fail<TreeError>(op, ": ", first.name, " and ", second.name, " differ in static data",
                      at(paths[0]), "; what changes must be a Tensor");
    }
  }
  for (std::size_t i = 0; i < a.structure.size(); ++i) {
    const backend::Spec& mine = first.specs[a.first_leaf + i];
    const backend::Spec& theirs = second.specs[b.first_leaf + i];
    if (mine != theirs) {
      throw_other_spec(
          concatenate(op, ": ", first.name, " is ", to_string(mine), at(a.structure.path(i)),
                      ", but ", second.name, " is ", to_string(theirs)),
          mine, theirs);
    }
  }
  for_each_variable(first, second, [&](std::size_t i, const auto& mine, const auto& theirs) {
    if (mine.first_leaf != theirs.first_leaf - b.first_leaf + a.first_leaf) {
      fail<TreeError>(op, ": ", first.name, " and ", second.name, " do not share the Variable",
                      at(a.structure.path(i)), " alike");
    }
  });
}

void require_interchangeable(std::string_view op, const Shaped& first, const Shaped& second) {
  require_alike(op, first, second);
  for_each_variable(first, second, [&](std::size_t i, const auto& mine, const auto& theirs) {
    if (mine.cell != theirs.cell && !(mine.is_new && theirs.is_new)) {
      fail<TransformError>(op, ": ", first.name, " and ", second.name, " are different Variables",
                           at(first.flat.trees[first.tree].structure.path(i)),
                           "; return the value, or a clone");
    }
  });
}

void require_steady(std::string_view op, const CellPointer& cell, const backend::Spec& written,
                    const FlatTrees& arguments) {
  const backend::Spec before = backend::spec_of(read(cell));
  if (before != written) {
    throw_other_spec(concatenate(op, ": ", describe(*cell, {&arguments}), " is ",
                                 is_vacancy(read(cell)) ? "without a value" : to_string(before),
                                 ", and may or may not be set to ", to_string(written)),
                     before, written);
  }
}

Tensor to_predicate(std::string_view op, const Tensor& value) {
  const Tensor& given = settled(op, value);
  if (given.size() != 1) {
    fail<ShapeError>(op, ": the predicate must have one element, but has shape ", given.shape(),
                     "; reduce it with any or all, or choose between elements with where");
  }
  // One that can be read stays so, which it would not if jit recorded an op on it.
  const bool is_real = is_concrete(given);
  const Tensor& source = is_real ? concrete(op, given) : given;
  const ChainScope scope(is_real ? nullptr : thread_state().chain);
  return (source.ndim() == 0 ? source : reshape(source, Shape{})).astype(bool_);
}

void relink(std::span<FlatTrees::Slot> slots) {
  std::unordered_map<const Cell*, std::size_t> firsts;
  for (FlatTrees::Slot& slot : slots) {
    slot.first_leaf = firsts.try_emplace(slot.cell.get(), slot.leaf).first->second;
  }
}

CarryCheck::CarryCheck(std::string_view op, FlatTrees& arguments)
    : op_(op),
      arguments_(arguments),
      index_(arguments),
      specs_(specs_of(part(settled_leaves(op, arguments), 0, arguments.trees[0].structure.size()))),
      written_(specs_.size()),
      replaced_(specs_.size()),
      detached_(specs_.size()),
      traits_(specs_.size()) {}

void CarryCheck::check(const FlatTrees& results, const Specs& specs) {
  const Shaped first{arguments_, 0, specs_, "the first carry"};
  const Shaped next{results, 0, specs, "the one that the body returns"};
  require_alike(op_, first, next);
  marked_ = results.marked;
  for_each_variable(first, next, [&](std::size_t leaf, const auto& given, const auto& returned) {
    if (returned.is_new) {
      replaced_[leaf] = true;
      traits_[leaf] = given.cell->traits();
      traits_[leaf].merge_marks(returned.cell->traits());
    } else if (returned.cell != given.cell) {
      fail<TransformError>(op_, ": the body returns another Variable as ",
                           describe(arguments_, leaf), "; return the same one, or a new one");
    }
  });
}

bool CarryCheck::detach_replaced() {
  if (detached_ == replaced_) {
    return false;
  }
  for (FlatTrees::Slot& slot : arguments_.variables) {
    if (slot.leaf < size() && replaced_[slot.leaf] && !detached_[slot.leaf]) {
      slot.cell =
          slot.first_leaf != slot.leaf
              ? arguments_.variable_at(slot.first_leaf)->cell
              : make_cell(slot.cell->kind(), arguments_.leaves[slot.leaf], traits_[slot.leaf]);
    }
  }
  detached_ = replaced_;
  relink(arguments_.variables);
  index_ = CellIndex(arguments_);
  return true;
}

FlatTrees CarryCheck::finish(const Tensors& last) const {
  FlatTrees carry;
  carry.trees.push_back(arguments_.trees[0]);
  carry.leaves = part(last, 0, size());
  for (const std::size_t leaf : marked_) {
    if (leaf < size()) {
      carry.leaves[leaf] = with_frozen_mark(carry.leaves[leaf]);
    }
  }
  for (const FlatTrees::Slot& slot : arguments_.variables) {
    if (slot.leaf >= size()) {
      break;
    }
    carry.variables.push_back({slot.leaf, slot.first_leaf, slot.cell, replaced_[slot.leaf]});
    if (written_[slot.leaf] && replaced_[slot.leaf]) {
      fail<TransformError>(op_, ": the body both writes to ", describe(arguments_, slot.leaf),
                           " and returns a new Variable in its place; do one or the other");
    }
    if (written_[slot.leaf]) {
      write(slot.cell, last[slot.leaf]);
    }
  }
  return carry;
}

}  // namespace tendril::detail
