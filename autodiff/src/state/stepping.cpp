#include <algorithm>

#include <absl/cleanup/cleanup.h>

#include <tendril/detail/model_state.hpp>
#include <tendril/detail/stepping.hpp>
#include <tendril/ops/reduction.hpp>

#include "base/fail.hpp"
#include "base/thread_state.hpp"
#include "state/cell.hpp"
#include "state/leaves.hpp"
#include "state/overlay.hpp"
#include "state/selection.hpp"

namespace tendril::detail {

std::vector<bool> chosen_leaves(std::string_view op, const FlatTrees& flat, const Filter& filter) {
  Selection selection(flat);
  selection.require_names(op, filter);
  std::vector<bool> chosen(flat.leaves.size());
  for (std::size_t leaf = 0; leaf < chosen.size(); ++leaf) {
    chosen[leaf] = selection.matches(filter, leaf);
  }
  return chosen;
}

void settle(std::string_view op, FlatTrees& flat) {
  const auto is_plain = [](const Tensor& leaf) {
    return leaf.defined() && !TensorAccess::header(leaf)->has(Header::kTracer);
  };
  if (!std::ranges::all_of(flat.leaves, is_plain)) {
    flat.leaves = settled_leaves(op, flat);
  }
}

void require_trainable(std::string_view op, const FlatTrees& flat, std::size_t leaf) {
  const Tensor& value = flat.leaves[leaf];
  if (!value.defined() || has_derivative(value.dtype()) || is_vacancy(value)) {
    return;
  }
  const FlatTrees::Slot* slot = flat.variable_at(leaf);
  if (slot != nullptr && is_of_kind<kinds::Param>(&slot->cell->kind())) {
    fail<DTypeError>(op, ": ", describe(flat, leaf), " is a Param of dtype ", value.dtype(),
                     ", which has no derivative; make it floating, as in full(shape, 1.0), hold it "
                     "in another kind of Variable, or leave it out with a filter");
  }
}

bool is_frozen(const Cell& cell) { return cell.is_frozen(); }

bool may_be_frozen(const FlatTrees& gradient, std::size_t leaf) {
  const FlatTrees::Slot* slot = gradient.variable_at(leaf);
  return tree::Node<Tensor>::has_mark(gradient.leaves[leaf]) ||
         (slot != nullptr && slot->cell->may_be_frozen());
}

bool CellHandle::is_frozen() const {
  if (!cell()->may_be_frozen() || cell_->is_frozen()) {
    return cell_->is_frozen();
  }
  const Tensor is_live = any(content());
  return !is_traced(is_live) && !is_live.item<bool>();
}

void modify(const CellPointer& cell, FunctionRef<void(Tensor&)> change) {
  if (thread_state().overlay == nullptr && thread_state().chain == nullptr) {
    cell->modify(change);
  } else if (Tensor* place = Overlay::place_to_modify(thread_state().overlay, *cell)) {
    // The place may move while `change` uses other cells.
    Tensor value = std::move(*place);
    const absl::Cleanup put_back = [&] {
      *Overlay::place_to_modify(thread_state().overlay, *cell) = std::move(value);
    };
    change(value);
  } else {
    Tensor value = read(cell);
    change(value);
    write(cell, std::move(value));
  }
}

}  // namespace tendril::detail
