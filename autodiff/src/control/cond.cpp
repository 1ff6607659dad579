#include <unordered_map>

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
  results.leaves = part(outputs, 0, first.result_specs().size());
  write_all(cells, part(outputs, results.leaves.size()));
  return results;
}

}  // namespace tendril::detail
