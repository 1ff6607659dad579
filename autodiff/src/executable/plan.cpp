#include "executable/plan.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>

#include <tendril/detail/held_launches.hpp>

#include "core/evaluate.hpp"
#include "core/gpu.hpp"
#include "core/host_copy.hpp"
#include "core/registered_kernels.hpp"
#include "executable/gpu_checks.hpp"
#include "ops/family.hpp"
#include "program/composite.hpp"

namespace tendril::detail {
namespace {

using Step = Program::Step;

constexpr std::size_t kForever = std::numeric_limits<std::size_t>::max();

constexpr std::size_t kUnread = kForever - 1;

std::vector<std::size_t> last_uses(const Program& program, std::span<const Unit> units) {
  std::vector<std::size_t> last(program.specs.size(), kUnread);
  const auto note = [&](const Values& values, std::size_t unit) {
    for (const Value value : values) {
      last[value] = unit;
    }
  };
  for (std::size_t unit = 0; unit < units.size(); ++unit) {
    for (const std::int32_t index : units[unit]) {
      note(program.steps[index].inputs, unit);
      note(program.steps[index].outputs, unit);
    }
  }
  note(program.outputs, kForever);
  for (const auto& [value, constant] : program.constants) {
    last[value] = kForever;
  }
  return last;
}

bool is_inferable(const Program& program, const Step& step) {
  if (!is_fusible(program, step)) {
    return true;
  }
  Shape shape;
  for (const Value input : step.inputs) {
    broadcast_with(shape, program.specs[input].shape);
  }
  return shape == program.specs[step.outputs[0]].shape;
}

/// The `value` of each operand or result.
template <class Entry>
Values values_of(const std::vector<Entry>& entries) {
  Values values(entries.size());
  std::ranges::transform(entries, values.begin(), &Entry::value);
  return values;
}

}  // namespace

Plan::Plan(const Program& program, std::vector<Unit> units)
    : program_(program), units_(std::move(units)), slot_count_(program.inputs.size()) {
  Lives lives{last_uses(program_, units_), std::vector<Source>(program_.specs.size())};
  for (std::int32_t i = 0; i < std::ssize(program_.inputs); ++i) {
    lives.sources[program_.inputs[i]] = {i, Source::kSlots};
    if (lives.last[program_.inputs[i]] == kUnread) {
      unread_inputs_.push_back(i);
    }
  }
  for (const auto& [value, constant] : program_.constants) {
    lives.sources[value] = {static_cast<std::int32_t>(constants_.size()), Source::kConstants};
    constants_.push_back(constant);
  }
  actions_.reserve(units_.size());
  for (std::size_t unit = 0; unit < units_.size(); ++unit) {
    add_action(unit, lives);
  }
  plan_loans();
  const auto on_gpu = std::ranges::find_if(program_.specs, is_gpu, &Spec::device);
  if (on_gpu != program_.specs.end()) {
    gpu_ = on_gpu->device;
    replay_ = gpu_module().make_replay();
  }
  // Of equal results, the last takes the tensor and the others copy it.
  results_.resize(program_.outputs.size());
  for (std::size_t i = results_.size(); i-- > 0;) {
    const Value value = program_.outputs[i];
    results_[i] = lives.sources[value];
    results_[i].is_donated =
        results_[i].table == Source::kSlots && std::exchange(lives.last[value], 0) == kForever;
  }
}

void Plan::add_action(std::size_t unit, Lives& lives) {
  Action& action = actions_.emplace_back();
  if (units_[unit].size() == 1) {
    action.step = &program_.steps[units_[unit][0]];
    action.is_inferable = is_inferable(program_, *action.step);
  } else {
    const auto outlives = [&](Value value) { return lives.last[value] > unit; };
    action.group =
        std::make_unique<FusedGroup>(program_, lowered(program_, units_[unit], outlives));
  }
  const FusedGroup* group = action.group.get();
  const Values inputs = group ? values_of(group->code().operands) : action.step->inputs;
  const Values outputs = group ? values_of(group->code().results) : action.step->outputs;
  const bool reuses = group != nullptr || action.step->primitive->reuse != backend::Reuse::never ||
                      action.step->primitive->composite != nullptr;

  const auto release_if_last = [&](Value value) {
    if (lives.last[value] != unit) {
      return false;
    }
    lives.last[value] = kForever;
    action.releases.push_back(lives.sources[value].index);
    return true;
  };
  action.inputs.reserve(inputs.size());
  for (const Value value : inputs) {
    action.inputs.push_back(lives.sources[value]);
    action.inputs.back().is_donated = release_if_last(value) && reuses;
  }
  most_inputs_ = std::max(most_inputs_, inputs.size());
  action.first_slot = slot_count_;
  action.output_count = outputs.size();
  for (const Value value : outputs) {
    lives.sources[value] = {static_cast<std::int32_t>(slot_count_++), Source::kSlots};
    release_if_last(value);
  }
}

void Plan::plan_loans() {
  // Code that is not Tendril's may read a Variable, and would wait for ever for one that is on
  // loan.
  const bool may_undo = std::ranges::none_of(program_.steps, [](const Step& step) {
    const Traits traits = traits_of(step);
    return (traits.has_effects && !waits_for_check(step)) || traits.runs_user_code;
  });
  Marks is_result(program_.specs.size());
  for (const Value output : program_.outputs) {
    is_result[output] = true;
  }
  bool may_fail_later = false;
  bool is_checked_later = false;
  for (std::size_t unit = actions_.size(); unit-- > 0;) {
    Action& action = actions_[unit];
    const PrimitiveKind kind =
        action.group ? PrimitiveKind::elementwise : action.step->primitive->kind;
    may_fail_later =
        may_fail_later || kind == PrimitiveKind::general || kind == PrimitiveKind::scatter;
    is_checked_later = is_checked_later || (!action.group && waits_for_check(*action.step));
    const bool is_sure =
        !may_fail_later && (!is_checked_later || kind == PrimitiveKind::state_update);
    action.needs_undo =
        may_undo && (kind == PrimitiveKind::slice_update || kind == PrimitiveKind::scatter);
    const Values outputs =
        action.group ? values_of(action.group->code().results) : action.step->outputs;
    const bool is_final =
        is_sure && std::ranges::any_of(outputs, [&](Value value) { return is_result[value]; });
    for (const Source source : std::span(action.inputs)
                                   .first(action.needs_undo ? 1
                                          : is_final        ? action.inputs.size()
                                                            : 0)) {
      if (source.is_donated && source.index < std::ssize(program_.inputs)) {
        action.borrows.push_back(source.index);
      }
    }
  }
}

void Plan::run_step(const Action& action, std::span<const Input> inputs,
                    std::span<Tensor> outputs) const {
  const Step& step = *action.step;
  const Primitive& primitive = *step.primitive;
  const Call call{primitive, inputs, step.attributes.get()};
  if (primitive.composite != nullptr) {
    primitive.definition(call, outputs);
    return;
  }
  if (primitive.has_effects) {
    dispatch(call, outputs);
    return;
  }
  // A step's outputs have consecutive numbers.
  const std::span specs(&program_.specs[step.outputs[0]], outputs.size());
  if (action.is_inferable && primitive.shortcut != nullptr) {
    outputs[0] = primitive.shortcut(call);
  } else if (!action.is_inferable && has_registered_cpu_kernel(primitive)) {
    // Only Tendril's own kernels broadcast to a larger result.
    outputs[0] = contiguous(broadcast_to(dispatch(call), specs[0].shape));
  }
  if (!outputs[0].defined()) {
    evaluate_inferred(call, specs, outputs);
  }
}

void Plan::run_action(const Action& action, std::span<const Input> inputs,
                      std::span<Tensor> outputs) const {
  if (action.group != nullptr) {
    action.group->run(inputs, outputs);
    return;
  }
  run_step(action, inputs, outputs);
  // Later steps write over these without a look at their origins.
  for (Tensor& output : outputs) {
    if (array_of(output).origin != Origin::data) [[unlikely]] {
      output = with_origin(std::move(output), Origin::data);
    }
  }
}

void Plan::run_held(Tensors& slots, Loans* loans) const {
  // A number that travelled with a kernel's arguments would make each run another graph.
  for (const Tensor& input : std::span(slots).first(program_.inputs.size())) {
    if (input.defined() && is_gpu(input.device())) {
      drop_host_copy(array_of(input));
    }
  }
  HeldLaunches held(gpu_, replay_.get());
  run_actions(slots, loans);
  held.release();
}

void Plan::run_actions(Tensors& slots, Loans* loans) const {
  const std::array<const Tensor*, 2> tables{constants_.data(), slots.data()};
  const Scratch scratch(most_inputs_ * sizeof(Input));
  auto* const operands = scratch.as<Input>();
  for (const Action& action : actions_) {
    Input* end = operands;
    for (const Source source : action.inputs) {
      new (end++) Input(source.is_donated ? Input(std::move(slots[source.index]))
                                          : Input(tables[source.table][source.index]));
    }
    const std::span outputs(slots.data() + action.first_slot, action.output_count);
    if (loans == nullptr || action.borrows.empty()) {
      run_action(action, {operands, end}, outputs);
    } else {
      const absl::Cleanup locate = [&] { loans->locate(slots, outputs); };
      for (const std::int32_t input : action.borrows) {
        loans->borrow(input, slots[input]);
      }
      if (action.needs_undo) {
        loans->save_part(*action.step, {operands, end});
      }
      run_action(action, {operands, end}, outputs);
    }
    for (const std::int32_t slot : action.releases) {
      slots[slot] = Tensor();
    }
  }
}

Tensors Plan::run(Tensors inputs, Lender* lender) const {
  Tensors results;
  results.reserve(results_.size());
  Tensors slots = std::move(inputs);
  slots.resize(slot_count_);
  for (const std::int32_t input : unread_inputs_) {
    slots[input] = Tensor();
  }
  const auto run_all = [&](Loans* loans) {
    replay_ == nullptr ? run_actions(slots, loans) : run_held(slots, loans);
  };
  if (lender == nullptr) {
    run_all(nullptr);
  } else {
    Loans loans(*lender);
    try {
      run_all(&loans);
    } catch (...) {
      slots.clear();
      loans.give_back();
      throw;
    }
  }
  for (const Source source : results_) {
    if (source.is_donated) {
      results.push_back(std::move(slots[source.index]));
    } else {
      results.push_back((source.table == Source::kSlots ? slots : constants_)[source.index]);
    }
  }
  return results;
}

std::string Plan::to_string() const {
  std::string text = absl::StrCat("inputs ", listed(program_.inputs), "\n");
  for (const auto& [value, constant] : program_.constants) {
    text += concatenate("%", value, " = constant ", constant.dtype(), " ", constant.shape(), "\n");
  }
  for (std::size_t unit = 0; unit < units_.size(); ++unit) {
    const Action& action = actions_[unit];
    if (action.group == nullptr) {
      text += line_of(*action.step);
      continue;
    }
    const Values results = values_of(action.group->code().results);
    text += concatenate(listed(results), " = fused ", program_.specs[results[0]].shape, " {\n");
    for (const std::int32_t index : units_[unit]) {
      absl::StrAppend(&text, "  ", line_of(program_.steps[index]));
    }
    text += "}\n";
  }
  return absl::StrCat(text, "outputs ", listed(program_.outputs), "\n");
}

}  // namespace tendril::detail
