#include <algorithm>
#include <iterator>
#include <unordered_map>
#include <vector>

#include <tendril/transforms/control_flow.hpp>

#include "../flat_call.hpp"
#include "../trace.hpp"
#include "agreement.hpp"
#include "constructs.hpp"
#include "core/fail.hpp"
#include "core/tracer.hpp"

namespace tendril::detail {
namespace {

constexpr std::string_view kOp = kCond.transform;

/// The cells that either branch writes. Throws unless the two leave each with the same spec.
Cells written_by_either(const Trace& first, const Trace& second, const Forest& operands) {
  const auto written = second.written(operands);
  std::unordered_map<CellPointer, backend::Spec> only_second(written.begin(), written.end());
  Cells cells;
  for (const auto& [cell, spec] : first.written(operands)) {
    cells.push_back(cell);
    if (const auto other = only_second.extract(cell); other.empty()) {
      require_steady(kOp, cell, spec, operands);
    } else if (other.mapped() != spec) {
      fail<ShapeError>(kOp, ": the true branch sets ", describe(*cell, {&operands}), " to ",
                       to_string(spec), ", but the false one to ", to_string(other.mapped()));
    }
  }
  for (const auto& [cell, spec] : written) {
    if (only_second.contains(cell)) {
      require_steady(kOp, cell, spec, operands);
      cells.push_back(cell);
    }
  }
  return cells;
}

/// Gives the results of one branch the frozen marks that are true of either branch's.
void merge_marks(Forest& results, const Forest& other) {
  std::vector<std::size_t> marked;
  std::ranges::set_union(results.marked, other.marked, std::back_inserter(marked));
  results.marked = std::move(marked);
  for (std::size_t i = 0; i < results.variables.size(); ++i) {
    if (Forest::Slot& slot = results.variables[i]; slot.is_new) {
      CellTraits traits = slot.cell->traits();
      traits.merge_marks(other.variables[i].cell->traits());
      slot.cell = slot.first_leaf != slot.leaf
                      ? results.variable_at(slot.first_leaf)->cell
                      : make_cell(slot.cell->kind(), vacancy(), std::move(traits));
    }
  }
}

}  // namespace

Forest branch(const Tensor& predicate, FlatFunction on_true, FlatFunction on_false,
              const Forest& operands) {
  const Tensor choice = to_predicate(kOp, predicate);
  if (is_concrete(choice)) {
    return call_plainly(kOp, static_cast<bool>(choice) ? on_true : on_false, operands);
  }
  const Tensors leaves = settled_leaves(kOp, operands);
  const Trace first(kCond, on_true, operands, specs_of(leaves));
  const Trace second(kCond, on_false, operands, specs_of(leaves));
  require_interchangeable(kOp, {first.results(), 0, first.result_specs(), "the true branch"},
                          {second.results(), 0, second.result_specs(), "the false one"});
  const Cells cells = written_by_either(first, second, operands);
  const auto side = [&](const Trace& trace) {
    return [&] {
      const Overlay overlay;
      const Tensors results = trace.replay(operands, leaves);
      return joined_lists(results, read_all(cells));
    };
  };
  const Tensors outputs = select_branch(choice, side(first), side(second));

  Forest results = first.results();
  merge_marks(results, second.results());
  results.leaves = part(outputs, 0, first.result_specs().size());
  write_all(cells, part(outputs, results.leaves.size()));
  return results;
}

}  // namespace tendril::detail
