#include <algorithm>
#include <array>
#include <deque>
#include <iterator>
#include <unordered_map>
#include <vector>

#include <tendril/ops/elementwise.hpp>
#include <tendril/ops/manipulation.hpp>
#include <tendril/ops/validation.hpp>
#include <tendril/transforms/control_flow.hpp>

#include "base/fail.hpp"
#include "control/switch.hpp"
#include "core/tracer.hpp"
#include "ops/layout/gather.hpp"
#include "state/flat_call.hpp"
#include "transforms/agreement.hpp"
#include "transforms/closure.hpp"

namespace tendril::detail {
namespace {

/// What messages call the branches of one call.
using Names = std::vector<std::string>;

/// The cells that any branch writes. Throws unless all branches leave each with the same spec.
Cells written_by_any(std::string_view op, const std::deque<Closure>& branches, const Names& names,
                     const FlatTrees& operands) {
  struct Writers {
    std::size_t first;
    backend::Spec spec;
    std::size_t count = 0;
  };
  std::unordered_map<CellPointer, Writers> writers;
  Cells cells;
  for (std::size_t i = 0; i < branches.size(); ++i) {
    for (const auto& [cell, spec] : branches[i].written(operands)) {
      Writers& known = writers.try_emplace(cell, Writers{i, spec}).first->second;
      if (known.spec != spec) {
        fail<ShapeError>(op, ": ", names[known.first], " sets ", describe(*cell, {&operands}),
                         " to ", to_string(known.spec), ", but ", names[i], " to ",
                         to_string(spec));
      }
      if (known.count++ == 0) {
        cells.push_back(cell);
      }
    }
  }
  for (const CellPointer& cell : cells) {
    if (const Writers& known = writers.at(cell); known.count < branches.size()) {
      require_steady(op, cell, known.spec, operands);
    }
  }
  return cells;
}

/// Gives the results of one branch the frozen marks that are true of either branch's.
void merge_marks(FlatTrees& results, const FlatTrees& other) {
  std::vector<std::size_t> marked;
  std::ranges::set_union(results.marked, other.marked, std::back_inserter(marked));
  results.marked = std::move(marked);
  for (std::size_t i = 0; i < results.variables.size(); ++i) {
    if (FlatTrees::Slot& slot = results.variables[i]; slot.is_new) {
      CellTraits traits = slot.cell->traits();
      traits.merge_marks(other.variables[i].cell->traits());
      slot.cell = slot.first_leaf != slot.leaf ? results.variable_at(slot.first_leaf)->cell
                                               : make_cell(slot.cell->kind(), vacancy(), traits);
    }
  }
}

/// Records every branch, for a selector that cannot be read.
FlatTrees record_branches(const TracerKind& kind, const Tensor& selector,
                          std::span<const FlatFunction> functions, const Names& names,
                          const FlatTrees& operands) {
  const std::string_view op = kind.transform;
  const Tensors leaves = settled_leaves(op, operands);
  std::deque<Closure> branches;
  for (const FlatFunction function : functions) {
    const Closure& next = branches.emplace_back(kind, function, operands, specs_of(leaves));
    require_interchangeable(op, {branches[0].results(), 0, branches[0].result_specs(), names[0]},
                            {next.results(), 0, next.result_specs(), names[branches.size() - 1]});
  }
  const Cells cells = written_by_any(op, branches, names, operands);
  ListReader outputs(run_switch(selector, branches.size(), [&](std::size_t i) {
    const Overlay overlay;
    Tensors results = branches[i].replay(operands, leaves);
    return joined_lists(std::move(results), read_all(cells));
  }));
  FlatTrees results = branches[0].results();
  for (std::size_t i = 1; i < branches.size(); ++i) {
    merge_marks(results, branches[i].results());
  }
  results.leaves = outputs.next(branches[0].result_specs().size());
  write_all(cells, outputs.rest());
  return results;
}

constexpr TracerKind kSwitch{
    .transform = "switch_",
    .has_real_value = false,
    .remedy = "its index is traced, so all branches are recorded; use hook to see a value",
};

}  // namespace

FlatTrees branch(const Tensor& predicate, FlatFunction on_true, FlatFunction on_false,
                 const FlatTrees& operands) {
  const Tensor choice = to_predicate(kCond.transform, predicate);
  if (is_concrete(choice)) {
    return call_plainly(kCond.transform, static_cast<bool>(choice) ? on_true : on_false, operands);
  }
  return record_branches(kCond, ~choice, std::array{on_true, on_false},
                         {"the true branch", "the false one"}, operands);
}

FlatTrees branch_by_index(Operand index, std::span<const FlatFunction> functions,
                          const FlatTrees& operands) {
  constexpr std::string_view kOp = kSwitch.transform;
  constexpr std::string_view kComplaint = "switch_: the index is not that of a branch";
  const auto count = std::ssize(functions);
  const Tensor given = index.is_tensor() ? settled(kOp, index.tensor()) : Tensor();
  if (given.defined() && given.size() != 1) {
    fail<ShapeError>(kOp, ": the index must have one element, but has shape ", given.shape());
  }
  if (given.defined() ? !is_integer(given.dtype())
                      : index.number().kind() == Scalar::Kind::floating) {
    fail<DTypeError>(kOp, ": the index must be an integer; convert it with astype, or use cond");
  }
  if (!given.defined() || is_concrete(given)) {
    const auto position = given.defined() ? given.item<double>() : index.number().as<double>();
    if (position < 0 || position >= static_cast<double>(count)) {
      fail<IndexError>(kComplaint, ": it is ", position, ", and there are ", count);
    }
    return call_plainly(kOp, functions[static_cast<std::size_t>(position)], operands);
  }
  Names names;
  while (std::ssize(names) < count) {
    names.push_back(concatenate("branch ", names.size()));
  }
  const Tensor position = reshape(index_tensor(kOp, given), Shape{});
  return record_branches(kSwitch,
                         validated(position, (position < 0) | (position >= count), kComplaint),
                         functions, names, operands);
}

}  // namespace tendril::detail
