#include <algorithm>

#include <tendril/detail/model_state.hpp>

#include "base/fail.hpp"
#include "debug/text_table.hpp"
#include "debug/units.hpp"
#include "state/cell.hpp"
#include "state/leaves.hpp"
#include "state/selection.hpp"

namespace tendril::detail {
namespace {

struct Total {
  std::string name;
  std::int64_t elements = 0;
  double bytes = 0;

  void add(const Tensor& value) {
    elements += value.size();
    bytes += static_cast<double>(value.size()) * static_cast<double>(itemsize(value.dtype()));
  }
};

/// Such as "1,234,567".
std::string grouped(std::int64_t count) {
  std::string digits = std::to_string(count);
  for (std::ptrdiff_t at = std::ssize(digits) - 3; at > 0; at -= 3) {
    digits.insert(digits.begin() + at, ',');
  }
  return digits;
}

}  // namespace

std::string tabulate(const FlatTrees& model) {
  // Shapes are enough, so a model that waits for its weights has a summary too.
  const Tensors leaves = std::ranges::all_of(model.leaves, &Tensor::defined)
                             ? model.leaves
                             : settled_leaves("summary", model);
  Selection selection(model);
  TextRows rows{{"path", "kind", "dtype", "shape", "elements", "size"}};
  std::string shared;
  std::vector<Total> totals;
  Total whole{"total"};
  for (std::size_t leaf = 0; leaf < leaves.size(); ++leaf) {
    const Tensor& value = leaves[leaf];
    const FlatTrees::Slot* slot = model.variable_at(leaf);
    if (slot != nullptr && is_vacancy(value)) {
      continue;
    }
    if (slot != nullptr && slot->first_leaf != leaf) {
      shared += concatenate(selection.path(leaf), " is ", selection.path(slot->first_leaf), "\n");
      continue;
    }
    Total own{std::string(slot != nullptr ? slot->cell->kind().kind_name() : "Tensor")};
    const auto of_kind = std::ranges::find(totals, own.name, &Total::name);
    (of_kind != totals.end() ? *of_kind : totals.emplace_back(own)).add(value);
    whole.add(value);
    own.add(value);
    rows.push_back({selection.path(leaf), own.name, std::string(to_string(value.dtype())),
                    to_string(value.shape()), grouped(own.elements), bytes_text(own.bytes)});
  }
  for (const Total& each : totals) {
    rows.push_back({"total", each.name, "", "", grouped(each.elements), bytes_text(each.bytes)});
  }
  rows.push_back({whole.name, "", "", "", grouped(whole.elements), bytes_text(whole.bytes)});
  return aligned(rows) + shared;
}

}  // namespace tendril::detail
