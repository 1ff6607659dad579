#include "transforms/jit_entry.hpp"

#include <algorithm>

#include <tendril/default_device.hpp>

#include "control/call.hpp"
#include "interpreters/differentiator.hpp"
#include "ops/structural_zeros.hpp"

namespace tendril::detail {
namespace {

constexpr TracerKind kJit{
    .transform = "jit",
    .has_real_value = false,
    .remedy = "branch with cond or where, loop with while_loop, see it with hook, or return it",
};

/// After a NaN, so many calls go straight to the careful recording, since more NaNs are likely.
constexpr int kCallsAfterNan = 32;

bool has_traits(const Cell& cell, const CellTraits& traits) {
  return cell.is_tied() == traits.tied && cell.is_frozen() == traits.frozen &&
         cell.may_be_frozen() == traits.may_be_frozen && cell.tags() == traits.tags;
}

}  // namespace

JitEntry::JitEntry(FlatFunction function, const FlatTrees& arguments, const Tensors& leaves,
                   Outlook outlook)
    : trees_(arguments.trees),
      specs_(specs_of(leaves)),
      marked_(arguments.marked),
      default_dtype_(default_dtype()),
      default_device_(default_device()),
      closure_([&] {
        const OutlookScope scope(outlook, has_checks_);
        return Closure(kJit, function, arguments, specs_, &guards_);
      }()),
      can_start_again_(can_start_again(closure_.program())) {
  for (const FlatTrees::Slot& slot : arguments.variables) {
    variables_.push_back({slot.first_leaf, slot.cell->traits(), nullptr});
  }
  const CellIndex index(arguments);
  for (const Guards::Guard& guard : guards_.all()) {
    if (const auto leaf = guard.cell != nullptr ? index.leaf_of(*guard.cell) : std::nullopt) {
      variables_[arguments.variable_at(*leaf) - arguments.variables.data()].pinned = guard.cell;
    }
  }
  PooledVector<FlatTrees::Slot>& returned = closure_.results().variables;
  for (std::size_t i = 0; i < returned.size(); ++i) {
    if (const std::optional<std::size_t> leaf = index.leaf_of(*returned[i].cell)) {
      returned_arguments_.emplace_back(i, *leaf);
      returned[i].cell = nullptr;
    }
  }
}

bool JitEntry::serves(const FlatTrees& arguments, const Tensors& leaves) const {
  const auto same_tree = [](const FlatTrees::Tree& a, const FlatTrees::Tree& b) {
    return a.structure == b.structure;
  };
  const auto same_variable = [](const FlatTrees::Slot& slot, const Variable& recorded) {
    return slot.first_leaf == recorded.first_leaf && has_traits(*slot.cell, recorded.traits) &&
           (recorded.pinned == nullptr || recorded.pinned == slot.cell.get());
  };
  return default_dtype_ == default_dtype() && default_device_ == default_device() &&
         std::ranges::equal(leaves, specs_, has_spec) && arguments.marked == marked_ &&
         std::ranges::equal(arguments.trees, trees_, same_tree) &&
         std::ranges::equal(arguments.variables, variables_, same_variable) && guards_.hold() &&
         closure_.applies(arguments);
}

const Executable* JitEntry::executable_for(JitCache::Types types) const {
  const auto has_type = [](const FlatTrees::Tree& tree, const tree::detail::NodeType* type) {
    return &tree::detail::StructureAccess::root(kJit.transform, tree.structure) == type;
  };
  const ThreadState& state = thread_state();
  const bool is_right = default_dtype_ == state.default_dtype &&
                        default_device_ == state.default_device &&
                        std::ranges::equal(trees_, types, has_type) &&
                        calls_to_skip_.load(std::memory_order_relaxed) <= 0 &&
                        (guards_.all().empty() || guards_.hold());
  return is_right ? executable_.load(std::memory_order_acquire) : nullptr;
}

bool JitEntry::is_worth_trying() const {
  if (!can_start_again_) {
    return false;
  }
  if (OutlookScope::is_optimistic()) {
    // The checks become those of the recording under way.
    OutlookScope::note_check();
    return true;
  }
  if (may_differentiate() || is_tracking_zeros()) {
    return false;
  }
  return calls_to_skip_.load(std::memory_order_relaxed) <= 0 || calls_to_skip_.fetch_sub(1) <= 0;
}

void JitEntry::note_nan() const { calls_to_skip_ = kCallsAfterNan; }

JitCache::Results JitEntry::run(const std::shared_ptr<const JitEntry>& entry,
                                const FlatTrees& arguments, Tensors leaves) {
  entry->guards_.pass_outwards();
  JitCache::Results results{.flat = {entry, &entry->closure_.results()}, .leaves = {}};
  try {
    results.leaves = entry->closure_.replay(arguments, std::move(leaves));
  } catch (...) {
    entry->closure_.undo_assignments();
    throw;
  }
  if (entry->closure_.is_pure() && entry->marked_.empty() && results.flat->marked.empty() &&
      thread_state().chain == nullptr &&
      entry->executable_.load(std::memory_order_relaxed) == nullptr) {
    entry->executable_.store(&executable_of(entry->closure_.program()), std::memory_order_release);
  }
  if (!entry->returned_arguments_.empty()) {
    const auto flat = std::make_shared<FlatTrees>(*results.flat);
    for (const auto& [position, leaf] : entry->returned_arguments_) {
      flat->variables[position].cell = arguments.variable_at(leaf)->cell;
    }
    results.flat = flat;
  }
  return results;
}

}  // namespace tendril::detail
