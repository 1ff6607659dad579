// Which leaves of its arguments a derivative is taken by.

#include <algorithm>

#include <tendril/detail/stepping.hpp>
#include <tendril/detail/traced_call.hpp>

#include "base/fail.hpp"
#include "state/cell.hpp"
#include "state/leaves.hpp"
#include "state/selection.hpp"

namespace tendril::detail {
namespace {

[[noreturn]] void throw_conflict(std::string_view op, const std::string& chosen,
                                 const std::string& left_out) {
  fail<TransformError>(op, ": one Variable is differentiated as ", chosen, " but not as ", left_out,
                       "; choose both or neither, or pass a clone as the second");
}

void freeze(FlatTrees& primals, std::size_t leaf) {
  primals.frozen.resize(primals.leaves.size());
  primals.frozen[leaf] = 1;
}

}  // namespace

void choose_differentiated(std::string_view op, FlatTrees& primals, const Filter* filter,
                           const FlatTrees& others) {
  if (filter != nullptr) {
    Selection selection(primals);
    selection.require_names(op, *filter);
    for (std::size_t leaf = 0; leaf < primals.leaves.size(); ++leaf) {
      if (primals.leaves[leaf].defined() && !selection.matches(*filter, leaf)) {
        freeze(primals, leaf);
      }
    }
  }
  for (const FlatTrees::Slot& slot : primals.variables) {
    if (filter == nullptr && !is_of_kind<kinds::Param>(&slot.cell->kind())) {
      freeze(primals, slot.leaf);
    }
    const bool frozen = primals.is_frozen(slot.leaf);
    if (!frozen) {
      require_trainable(op, primals, slot.leaf);
    }
    if (frozen != primals.is_frozen(slot.first_leaf)) {
      throw_conflict(op, describe(primals, frozen ? slot.first_leaf : slot.leaf),
                     describe(primals, frozen ? slot.leaf : slot.first_leaf));
    }
  }
  for (const auto& [leaf, other] : shared_cells(primals, others)) {
    if (!primals.is_frozen(leaf)) {
      throw_conflict(op, describe(primals, leaf), describe(others, other));
    }
  }
}

}  // namespace tendril::detail
