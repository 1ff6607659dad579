// The primitive `switch`. Its inputs are the selector, and then those that all its branches take.

#include "control/switch.hpp"

#include <algorithm>

#include <absl/container/flat_hash_map.h>

#include "control/call.hpp"
#include "control/lanes.hpp"
#include "control/linearization.hpp"
#include "control/rules.hpp"
#include "core/tracer.hpp"
#include "executable/translator.hpp"
#include "interpreters/recorder.hpp"
#include "program/simplify.hpp"
#include "program/split.hpp"
#include "program/verify.hpp"
#include "state/overlay.hpp"

namespace tendril::detail {
namespace {

using backend::Attributes;

struct Switch {
  Specs output_specs() const { return branches[0]->specs_of(branches[0]->outputs); }

  std::string to_string() const {
    std::string text;
    for (std::size_t i = 0; i < branches.size(); ++i) {
      text +=
          as_block(concatenate(i > 0 ? " " : "", "case ", i), simplified(*branches[i]).to_string());
    }
    return text;
  }

  std::vector<ProgramPointer> branches;
};

const Switch& switch_in(Attributes attributes) { return *shared_in<Switch>(attributes); }

/// The outputs that `flow` may reach in some branch.
Marks switch_dependents(const Switch& choice, const Marks& inputs, Flow flow) {
  Marks found(choice.branches[0]->outputs.size(), inputs[0]);
  for (const ProgramPointer& branch : choice.branches) {
    const Marks own = dependents(*branch, part(inputs, 1), flow);
    for (std::size_t i = 0; i < found.size(); ++i) {
      found[i] = found[i] || own[i];
    }
  }
  return found;
}

Duals switch_lift(Attributes attributes, Duals inputs, const Lifting& lifting) {
  const Switch& choice = switch_in(attributes);
  const Marks lifted = switch_dependents(choice, defined_marks(inputs.tangents), Flow::derivative);
  const Duals operands{part(inputs.values, 1), part(inputs.tangents, 1)};
  ListReader results(run_switch(inputs.values[0], choice.branches.size(), [&](std::size_t i) {
    const Duals found = lifting.apply(replaying(*choice.branches[i]), operands);
    return joined_lists(found.values, companions(found, lifted, lifting));
  }));
  return {results.next(lifted.size()), results.next(lifted)};
}

bool switch_jvp(Forward& rule) {
  if (prefers_definition(rule.call())) {
    return false;
  }
  lift_tangents(switch_lift, rule);
  return true;
}

/// The residuals are the selector, and for each branch its kept inputs and its stored values. Those
/// of the branches that did not run are zeros.
struct LinearizedSwitch {
  const Linearization& parts(std::size_t branch) const {
    return Linearization::of(*choice->branches[branch], needs, 0, needs.size());
  }

  std::string to_string() const { return choice->to_string(); }

  std::shared_ptr<const Switch> choice;
  /// Of the inputs after the selector.
  Marks needs;
};

bool switch_linearize(Linearize& rule) {
  if (prefers_definition(rule.call)) {
    return false;
  }
  const LinearizedSwitch linearized{shared_in<Switch>(rule.call.attributes), part(rule.needs, 1)};
  const std::size_t count = linearized.choice->branches.size();
  const std::size_t output_count = linearized.choice->branches[0]->outputs.size();
  ListReader inputs(take_inputs(rule.call));
  const Tensor selector = inputs.next();
  const Tensors operands = inputs.rest();

  ListReader results(run_switch(selector, count, [&](std::size_t taken) {
    ListReader own(replay(*linearized.parts(taken).forward(), operands));
    Tensors all = own.next(output_count);
    for (std::size_t i = 0; i < count; ++i) {
      for (const Spec& spec : linearized.parts(i).stored_specs()) {
        all.push_back(i == taken ? own.next()
                                 : broadcast_to(boxed(kCond.transform, 0, spec.dtype, spec.device),
                                                spec.shape));
      }
    }
    return all;
  }));
  rule.outputs = results.next(output_count);
  rule.active = switch_dependents(*linearized.choice, rule.needs, Flow::derivative);
  rule.residuals = {selector};
  for (std::size_t i = 0; i < count; ++i) {
    const Linearization& parts = linearized.parts(i);
    rule.residuals = joined_lists(std::move(rule.residuals), picked(operands, parts.kept()),
                                  results.next(parts.stored_specs().size()));
  }
  rule.attributes = OwnedAttributes(sharing(linearized));
  return true;
}

void switch_vjp(Backward& rule) {
  const LinearizedSwitch& linearized = *shared_in<LinearizedSwitch>(rule.attributes());
  const std::size_t count = linearized.choice->branches.size();
  const Marks needs = joined_lists(Marks{false}, linearized.needs);
  ListReader kept(residuals_of(rule, needs.size()));
  const Tensor selector = kept.next();
  std::vector<Tensors> residuals;
  for (std::size_t i = 0; i < count; ++i) {
    const Linearization& parts = linearized.parts(i);
    residuals.push_back(kept.next(static_cast<std::size_t>(std::ranges::count(parts.kept(), true)) +
                                  parts.stored_specs().size()));
  }
  const Tensors cotangents = take_cotangents(rule);
  const Tensors totals = part(take_totals(rule, needs), 1);

  ListReader results(run_switch(selector, count, [&](std::size_t taken) {
    Tensors found = linearized.parts(taken).pull(residuals[taken], cotangents, totals);
    for (std::size_t i = 0; i < found.size(); ++i) {
      if (linearized.needs[i]) {
        found[i] = as_total(found[i], rule.input_spec(i + 1));
      }
    }
    return only_defined(std::move(found));
  }));
  add_cotangents(rule, results.next(needs));
}

/// The outputs of a branch for a whole batch. If no example takes it, it does not run.
Tensors run_if_taken(const Program& branch, const Batched& operands, const Tensor& taken) {
  require_no_effects(kCond.transform, branch);
  const auto run = [&](std::size_t is_taken) {
    if (is_taken != 0) {
      return run_lanes(branch, operands, taken);
    }
    Specs specs = branch.specs_of(branch.outputs);
    for (Spec& spec : specs) {
      spec.shape = with_leading(taken.size(), spec.shape);
    }
    return with_zeros(Tensors(specs.size()), specs);
  };
  return taken.size() == 0 ? run(0) : run_switch(any(taken), 2, run);
}

void switch_batch(Batch& rule) {
  const Switch& choice = switch_in(rule.call().attributes);
  const Batched inputs = batched_inputs(rule);
  const Tensor& selector = inputs.values[0];
  const Batched operands{part(inputs.values, 1), part(inputs.has_batch, 1)};
  Batched results{{}, switch_dependents(choice, inputs.has_batch, Flow::batch)};
  if (inputs.has_batch[0]) {
    const auto together = [&](const Tensors& given) {
      Tensors chosen;
      for (std::size_t i = 0; i < choice.branches.size(); ++i) {
        const Tensor taken = given[0] == static_cast<std::int64_t>(i);
        Tensors own =
            run_if_taken(*choice.branches[i], {part(given, 1), operands.has_batch}, taken);
        chosen = i == 0 ? std::move(own) : select_lanes(taken, own, chosen);
      }
      return chosen;
    };
    results.values = call_for_each_example(rule.call(), results.has_batch.size(), inputs, together);
  } else {
    results.values = run_switch(selector, choice.branches.size(), [&](std::size_t i) {
      return with_batches(run_batched(replaying(*choice.branches[i]), operands, rule.size()),
                          results.has_batch, rule.size())
          .values;
    });
  }
  set_batched_outputs(rule, std::move(results), choice.output_specs());
}

constexpr CompositeRules kSwitchRules{
    .traits =
        [](Attributes attributes) {
          Traits traits;
          for (const ProgramPointer& branch : switch_in(attributes).branches) {
            traits |= traits_of(*branch);
          }
          return traits;
        },
    .dependents =
        [](Attributes attributes, const Marks& inputs, Flow flow, Marks& outputs) {
          outputs = switch_dependents(switch_in(attributes), inputs, flow);
        },
    .pruned =
        [](Attributes attributes, const Marks& wanted, Effects effects) {
          Switch choice = switch_in(attributes);
          for (ProgramPointer& branch : choice.branches) {
            branch = pruned(branch, wanted, effects);
          }
          return OwnedAttributes(sharing(std::move(choice)));
        },
    .lower =
        [](Translator& translator, Attributes attributes, const lowering::Nodes& inputs) {
          const Switch& choice = switch_in(attributes);
          if (inputs[0]->dtype == bool_ && inputs[0]->known != nullptr) {
            return translator.add(*choice.branches[std::to_integer<std::size_t>(*inputs[0]->known)],
                                  part(inputs, 1));
          }
          return translator.graph().choice(inputs[0], choice.branches.size(), [&](std::size_t i) {
            return translator.add(*choice.branches[i], part(inputs, 1));
          });
        },
};

constexpr Primitive kSwitch{
    .name = "switch",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          std::ranges::copy(switch_in(call.attributes).output_specs(), outputs.begin());
        },
    .definition =
        [](const Call& call, std::span<Tensor> outputs) {
          ListReader inputs(take_inputs(call));
          const ProgramPointer& branch =
              switch_in(call.attributes).branches[inputs.next().item<std::size_t>()];
          std::ranges::move(call_program(branch, inputs.rest()), outputs.begin());
        },
    .vjp = switch_vjp,
    .batch = switch_batch,
    .jvp_with_outputs = switch_jvp,
    .linearize = switch_linearize,
    .composite = &kSwitchRules,
    .selects = true,
    .sparse = [](Sparse& rule) { lift_patterns(switch_lift, rule); },
};

}  // namespace

Tensors run_switch(const Tensor& selector, std::size_t count,
                   FunctionRef<Tensors(std::size_t)> branch) {
  if (is_concrete(selector)) {
    return branch(selector.item<std::size_t>());
  }
  std::vector<Recording> recordings;
  Tensors operands;
  absl::flat_hash_map<const Header*, std::size_t> positions;
  for (std::size_t i = 0; i < count; ++i) {
    const Overlay overlay;
    recordings.push_back(record(kCond, [&](const Tensors& /*none*/) { return branch(i); }, {}));
    refuse_writes_of_rules(kCond.transform, overlay);
    for (const Tensor& capture : recordings.back().captures) {
      if (positions.try_emplace(&header_of(capture), operands.size()).second) {
        operands.push_back(capture);
      }
    }
  }
  Switch choice;
  for (auto& [program, captures] : recordings) {
    Values inputs;
    for (const Tensor& operand : operands) {
      inputs.push_back(program.add_value(backend::spec_of(operand)));
    }
    for (std::size_t i = 0; i < captures.size(); ++i) {
      inputs[positions.at(&header_of(captures[i]))] = program.inputs[i];
    }
    program.inputs = std::move(inputs);
    choice.branches.push_back(shared(verified("switch", std::move(program))));
  }
  const std::size_t output_count = choice.branches[0]->outputs.size();
  return dispatch_all(kSwitch, joined_lists(Tensors{selector}, std::move(operands)),
                      sharing(std::move(choice)), output_count);
}

}  // namespace tendril::detail
