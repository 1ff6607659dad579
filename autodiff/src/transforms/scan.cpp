#include <algorithm>
#include <array>
#include <map>

#include <tendril/core.hpp>
#include <tendril/transforms/control_flow.hpp>

#include "base/fail.hpp"
#include "control/loop.hpp"
#include "interpreters/recorder.hpp"
#include "state/flat_call.hpp"
#include "state/leaf_axes.hpp"
#include "transforms/agreement.hpp"
#include "transforms/closure.hpp"

namespace tendril::detail {
namespace {

constexpr std::string_view kOp = kScan.transform;
constexpr AxisWords kWords{.op = kOp,
                           .sizes = "lengths",
                           .to_share = "give none or carry in its axes to what all steps share"};

LeafAxes scan_axes(const FlatTrees& arguments, const AxisChoice& for_xs) {
  const std::array<AxisChoice, 2> choices{StateAxes{{everything, carry}}, for_xs};
  return leaf_axes(kOp, arguments, settled_leaves(kOp, arguments), choices);
}

std::int64_t step_count(std::optional<std::int64_t> length) {
  if (!length) {
    fail<TransformError>(
        "scan: no tensor is scanned over, so there is no number of steps; pass td::length(n)");
  }
  if (*length < 0) {
    fail<ValueError>("scan: the length is ", *length, ", and must not be negative");
  }
  return *length;
}

class ScanLoop {
 public:
  ScanLoop(FlatFunction body, FlatTrees& arguments, std::optional<std::int64_t> length,
           const ScanOptions& options)
      : body_(body),
        arguments_(arguments),
        axes_(scan_axes(arguments, length ? AxisChoice(none) : options.axes)),
        inputs_(align(kWords, arguments, axes_)),
        order_{step_count(length ? length : inputs_.size), options.reverse},
        check_(kOp, arguments) {
    for (std::size_t leaf = 0; leaf < axes_.size(); ++leaf) {
      if (inputs_.is_mapped[leaf]) {
        xs_.push_back(inputs_.values[leaf]);
      }
    }
  }

  FlatTrees run() {
    Overlay whole;
    const Tensors last = is_recording() || order_.length == 0 ? run_recorded() : run_plainly();
    FlatTrees results = check_.finish(last);
    for (const FlatTrees::Slot& slot : step_results_.variables) {
      if (slot.leaf >= check_.size()) {
        results.variables.push_back(slot);
      }
    }
    results.trees.push_back(step_results_.trees[1]);
    results.leaves = last;
    whole.commit();
    return results;
  }

 private:
  /// What becomes of a write to a cell.
  enum class Role { in_carry, sliced, passed_on };

  Role note_write(const Cell& cell) {
    const std::optional<std::size_t> leaf = check_.index().leaf_of(cell);
    if (check_.holds(cell)) {
      check_.note_write(cell);
      return Role::in_carry;
    }
    if (!leaf || axes_[*leaf].carried) {
      return Role::passed_on;
    }
    if (!axes_[*leaf].axis.get()) {
      fail<TransformError>("scan: the body writes to ", describe(arguments_, *leaf),
                           ", whose axis is none; give it carry to pass it from step to step");
    }
    return Role::sliced;
  }

  /// A Variable among the outputs is stacked in a cell of its own, unless it is one of `xs`.
  void separate_outputs(FlatTrees& results) const {
    const std::span outputs(
        std::ranges::lower_bound(results.variables, check_.size(), {}, &FlatTrees::Slot::leaf),
        results.variables.end());
    relink(outputs);
    for (FlatTrees::Slot& slot : outputs) {
      slot.is_new = check_.holds(*slot.cell) || !check_.index().leaf_of(*slot.cell);
    }
  }

  /// The body's leaves, given the carry and then a slice of each of `xs_`.
  Tensors step_leaves(ListReader& given) const {
    Tensors leaves = given.next(check_.size());
    for (std::size_t leaf = leaves.size(); leaf < axes_.size(); ++leaf) {
      const FlatTrees::Slot* slot = axes_[leaf].carried ? arguments_.variable_at(leaf) : nullptr;
      leaves.push_back(inputs_.is_mapped[leaf] ? given.next()
                       : slot != nullptr       ? read(slot->cell)
                                               : inputs_.values[leaf]);
    }
    return leaves;
  }

  void write_stacked(const CellPointer& cell, const Tensor& stacked) const {
    const std::size_t leaf = check_.index().leaf_of(*cell).value_or(0);
    write(cell, place_axis(kOp, stacked, axes_[leaf].axis.get().value_or(0),
                           [&] { return describe(arguments_, leaf); }));
  }

  /// Puts together the slices that the steps wrote to one leaf; the others stay as they were.
  void write_slices(std::size_t leaf, Tensors slices) const {
    slices.resize(order_.length);
    for (std::int64_t step = 0; step < order_.length; ++step) {
      if (!slices[step].defined() && inputs_.is_mapped[leaf]) {
        slices[step] = inputs_.values[leaf][order_.index(step)];
      }
      if (!slices[step].defined() || !has_spec(slices[step], backend::spec_of(slices[0]))) {
        fail<ShapeError>("scan: the steps leave ", describe(arguments_, leaf),
                         " with different shapes or dtypes, which cannot be stacked");
      }
    }
    Stack stacked(order_);
    for (Tensor& slice : slices) {
      stacked.add(std::move(slice));
    }
    write_stacked(arguments_.variable_at(leaf)->cell, std::move(stacked).finish());
  }

  Tensors run_plainly() {
    std::map<std::size_t, Tensors> written_slices;
    Specs first_specs;
    std::size_t steps = 0;
    FlatTrees results;
    const FlatCall call(kOp, body_, arguments_, results);
    const auto step = [&](Tensors given) {
      ListReader reader(std::move(given));
      Tensors next = call.as_step(step_leaves(reader));
      const Specs specs = specs_of(next);
      check_.check(results, specs);
      separate_outputs(results);
      if (steps == 0) {
        step_results_ = results;
        first_specs = specs;
      }
      require_interchangeable(kOp, {step_results_, 1, first_specs, "the first output"},
                              {results, 1, specs, "a later one"});
      for (const CellValue& each : call.writes()) {
        if (const Role role = note_write(*each.cell); role == Role::passed_on) {
          write(each.cell, each.value);
        } else if (role == Role::sliced) {
          Tensors& slices = written_slices[check_.index().leaf_of(*each.cell).value_or(0)];
          slices.resize(steps);
          slices.push_back(each.value);
        }
      }
      check_.detach_replaced();
      ++steps;
      return next;
    };
    Tensors last = step_through(step, part(inputs_.values, 0, check_.size()), xs_, order_);
    for (auto& [leaf, slices] : written_slices) {
      write_slices(leaf, std::move(slices));
    }
    return last;
  }

  /// The cells that are passed on join the carry, and those that are sliced join the outputs.
  Tensors run_recorded() {
    Specs specs = specs_of(inputs_.values);
    for (std::size_t leaf = 0; leaf < specs.size(); ++leaf) {
      if (inputs_.is_mapped[leaf]) {
        specs[leaf].shape = backend::sizes(inputs_.values[leaf]).subspan(1);
      }
    }
    const Closure closure(kScan, body_, arguments_, specs);
    check_.check(closure.results(), closure.result_specs());
    if (check_.detach_replaced()) {
      return run_recorded();
    }
    step_results_ = closure.results();
    separate_outputs(step_results_);
    Cells passed_on;
    Cells sliced;
    for (const auto& [cell, spec] : closure.written(arguments_)) {
      if (const Role role = note_write(*cell); role == Role::passed_on) {
        if (order_.length > 0 && !check_.index().leaf_of(*cell) && !closure.reads(*cell)) {
          // Its first value does not matter, so it may have another spec or be missing.
          write(cell, backend::zeros(spec));
        }
        require_steady(kOp, cell, spec, arguments_);
        passed_on.push_back(cell);
      } else if (role == Role::sliced) {
        sliced.push_back(cell);
      }
    }
    const std::size_t count = check_.size();
    const std::size_t extra = passed_on.size();
    const auto step = [&](Tensors given) {
      const Overlay overlay;
      ListReader reader(std::move(given));
      write_all(passed_on, reader.next(extra));
      const Tensors next = closure.replay(arguments_, step_leaves(reader));
      return joined_lists(read_all(passed_on), next, read_all(sliced));
    };
    const Tensors last = record_loop(
        step, joined_lists(read_all(passed_on), part(inputs_.values, 0, count)), xs_, order_);
    write_all(passed_on, last);
    const std::size_t result_count = closure.result_specs().size();
    for (std::size_t i = 0; i < sliced.size(); ++i) {
      write_stacked(sliced[i], last[extra + result_count + i]);
    }
    return part(last, extra, result_count);
  }

  FlatFunction body_;
  const FlatTrees& arguments_;
  LeafAxes axes_;
  Aligned inputs_;
  StepOrder order_;
  CarryCheck check_;
  Tensors xs_;
  /// The structure of what one step returns.
  FlatTrees step_results_;
};

}  // namespace

FlatTrees scan_flat(FlatFunction body, FlatTrees& arguments, std::optional<std::int64_t> length,
                    const ScanOptions& options) {
  arguments.trees.back().name = "xs";
  arguments.trees.front().name = "the carry";
  return ScanLoop(body, arguments, length, options).run();
}

}  // namespace tendril::detail
