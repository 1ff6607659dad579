#include <algorithm>

#include <tendril/detail/stepping.hpp>

#include "../leaves.hpp"
#include "cell.hpp"
#include "core/thread_state.hpp"
#include "selection.hpp"

namespace tendril::detail {

std::vector<bool> chosen_leaves(const Forest& forest, const Filter& filter) {
  Selection selection(forest);
  std::vector<bool> chosen(forest.leaves.size());
  for (std::size_t leaf = 0; leaf < chosen.size(); ++leaf) {
    chosen[leaf] = selection.matches(filter, leaf);
  }
  return chosen;
}

void settle(std::string_view op, Forest& forest) {
  const auto is_plain = [](const Tensor& leaf) {
    return leaf.defined() && !TensorAccess::header(leaf)->has(Header::kTracer);
  };
  if (!std::ranges::all_of(forest.leaves, is_plain)) {
    forest.leaves = settled_leaves(op, forest);
  }
}

bool is_frozen(const Cell& cell) { return cell.is_frozen(); }

void modify(const CellPointer& cell, FunctionRef<void(Tensor&)> change) {
  if (thread_state().overlay == nullptr && thread_state().chain == nullptr) {
    cell->modify(change);
  } else {
    Tensor value = read(cell);
    change(value);
    write(cell, std::move(value));
  }
}

}  // namespace tendril::detail
