#include "control/call.hpp"

#include <algorithm>
#include <bit>
#include <optional>

#include "base/counters.hpp"
#include "control/linearization.hpp"
#include "control/rules.hpp"
#include "core/tracer.hpp"
#include "executable/translator.hpp"
#include "interpreters/recorder.hpp"
#include "program/split.hpp"

namespace tendril::detail {
namespace {

using backend::Attributes;

constexpr TracerKind kDeriving{.transform = "jit", .has_real_value = false};

const ProgramPointer& program_in(Attributes attributes) { return shared_in<Program>(attributes); }

Sharing<Program> attributes_for(ProgramPointer program) { return {{std::move(program)}}; }

/// A rule of `call`, as a program.
struct Derived {
  ProgramPointer program;
  /// Its last inputs are structural zeros, which have these specs.
  Specs zeros;
  /// The results of the rule that are defined.
  Marks results;
};

Derived derive(LeafFunction rule, const Tensors& inputs) {
  const bool tracks = is_tracking_zeros();
  const ChainScope untraced(nullptr);
  std::optional<ZeroTracker> tracker;
  if (tracks) {
    tracker.emplace(true);
  }
  const ChainScope scope(tracker ? &*tracker : nullptr);
  Marks results;
  const auto on_defined = [&](Tensors given) {
    Tensors found = rule(ListReader(std::move(given)).next(defined_marks(inputs)));
    results = defined_marks(found);
    return only_defined(std::move(found));
  };
  auto [program, zeros] = record(kDeriving, on_defined, specs_of(only_defined(inputs)));
  return {shared(std::move(program)), specs_of(zeros), std::move(results)};
}

/// `rule(inputs)`, through a program that `owner` keeps for this key and these specs. Inputs and
/// results may be undefined.
Tensors call_derived(const Program& owner, Memo::Key key, LeafFunction rule, Tensors inputs) {
  if (is_every_call_seen()) {
    return rule(std::move(inputs));
  }
  key.words.reserve(key.words.size() + 1 + inputs.size());
  key.add(is_tracking_zeros() ? 1 : 0);
  for (const Tensor& input : inputs) {
    key.add(input.defined() ? static_cast<std::int64_t>(input.dtype()) : -1);
  }
  const auto& derived = owner.memo.get<Derived>(key, [&] { return derive(rule, inputs); });
  Tensors given = joined_lists(only_defined(std::move(inputs)),
                               with_zeros(Tensors(derived.zeros.size()), derived.zeros));
  return ListReader(call_program(derived.program, std::move(given))).next(derived.results);
}

/// Tells the rules apart. The shapes of a rule's inputs follow from its key.
Memo::Key key_for(const void* rule) {
  Memo::Key key;
  key.add(std::bit_cast<std::int64_t>(rule));
  return key;
}

Duals halves(Tensors list) {
  const std::size_t count = list.size() / 2;
  ListReader reader(std::move(list));
  return {reader.next(count), reader.rest()};
}

Duals call_lift(Attributes attributes, Duals inputs, const Lifting& lifting) {
  const Program& program = *program_in(attributes);
  const auto rule = [&](Tensors given) {
    Duals results = lifting.apply(replaying(program), halves(std::move(given)));
    return joined_lists(std::move(results.values), std::move(results.tangents));
  };
  return halves(call_derived(program, key_for(&lifting), rule,
                             joined_lists(std::move(inputs.values), std::move(inputs.tangents))));
}

/// A derivative that is kept would freeze what the user's rules capture.
bool may_keep_derivative(const Call& call) {
  return !traits_of(*program_in(call.attributes)).runs_user_code;
}

bool call_jvp(Forward& rule) {
  if (!may_keep_derivative(rule.call()) || has_probe(rule)) {
    return false;
  }
  lift_tangents(call_lift, rule);
  return true;
}

/// The program owns its linearization.
struct LinearizedCall {
  bool operator==(const LinearizedCall&) const = default;

  ProgramPointer program;
  const Linearization* linearization;
};

bool call_linearize(Linearize& rule) {
  if (!may_keep_derivative(rule.call)) {
    return false;
  }
  const ProgramPointer& program = program_in(rule.call.attributes);
  const Linearization& parts = Linearization::of(*program, rule.needs, 0, rule.needs.size());
  Tensors inputs = take_inputs(rule.call);
  rule.residuals = picked(inputs, parts.kept());
  ListReader results(call_program(parts.forward(), std::move(inputs)));
  rule.outputs = results.next(program->outputs.size());
  rule.residuals = joined_lists(std::move(rule.residuals), results.rest());
  rule.active = parts.active();
  rule.attributes = OwnedAttributes(LinearizedCall{program, &parts});
  return true;
}

void call_vjp(Backward& rule) {
  const Linearization& parts = *rule.attributes().as<LinearizedCall>().linearization;
  const std::size_t input_count = parts.needs().size();
  const auto backward = [&](Tensors given) {
    ListReader reader(std::move(given));
    const Tensors totals = reader.next(input_count);
    Tensors cotangents = reader.next(rule.output_count());
    return parts.pull(reader.rest(), std::move(cotangents), totals);
  };
  Tensors inputs = joined_lists(take_totals(rule, parts.needs()), take_cotangents(rule),
                                residuals_of(rule, input_count));
  add_cotangents(rule,
                 call_derived(*parts.forward(), key_for(&parts), backward, std::move(inputs)));
}

void call_batch(Batch& rule) {
  const Program& program = *program_in(rule.call().attributes);
  Batched inputs = batched_inputs(rule);
  // The results with a batch come first, then the shared ones.
  const auto batched = [&](Tensors given) {
    Batched results =
        run_batched(replaying(program), {std::move(given), inputs.has_batch}, rule.size());
    Tensors all(2 * results.values.size());
    for (std::size_t i = 0; i < results.values.size(); ++i) {
      all[results.has_batch[i] ? i : results.values.size() + i] = std::move(results.values[i]);
    }
    return all;
  };
  Memo::Key key = key_for(nullptr);
  key.add(rule.size());
  key.add(inputs.has_batch);
  auto [with_batch, without] =
      halves(call_derived(program, std::move(key), batched, std::move(inputs.values)));
  for (std::size_t i = 0; i < with_batch.size(); ++i) {
    if (with_batch[i].defined()) {
      rule.set_output(i, std::move(with_batch[i]));
    } else {
      rule.set_shared_output(i, std::move(without[i]));
    }
  }
}

lowering::Nodes lower_call(Translator& translator, Attributes attributes,
                           const lowering::Nodes& inputs) {
  const Program& program = *program_in(attributes);
  if (!program.examples) {
    return translator.add(program, inputs);
  }
  const Program::Examples& examples = *program.examples;
  const lowering::Nodes batches = picked(inputs, examples.has_batch);
  return translator.graph().each_example(batches[0]->shape[0], batches,
                                         [&](const lowering::Nodes& given) {
                                           lowering::Nodes all = inputs;
                                           auto next = given.begin();
                                           for (std::size_t i = 0; i < all.size(); ++i) {
                                             all[i] = examples.has_batch[i] ? *next++ : all[i];
                                           }
                                           return translator.add(*examples.program, all);
                                         });
}

constexpr CompositeRules kCallRules{
    .traits = [](Attributes attributes) { return traits_of(*program_in(attributes)); },
    .dependents =
        [](Attributes attributes, const Marks& inputs, Flow flow, Marks& outputs) {
          outputs = dependents(*program_in(attributes), inputs, flow);
        },
    .pruned =
        [](Attributes attributes, const Marks& wanted, Effects effects) {
          const ProgramPointer& program = program_in(attributes);
          return OwnedAttributes(
              attributes_for(program->examples ? program : pruned(program, wanted, effects)));
        },
    .lower = lower_call,
};

bool needs_replay(const Tensors& inputs) {
  return is_every_call_seen() || std::ranges::any_of(inputs, is_tracer);
}

Tensors run(const Program& program, Tensors inputs, Lender* lender) {
  if (needs_replay(inputs)) {
    return replay(program, std::move(inputs));
  }
  const Executable& executable = executable_of(program);
  const ChainScope untraced(nullptr);
  return executable.run(std::move(inputs), lender);
}

constexpr Primitive kCall{
    .name = "call",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          const Program& program = *program_in(call.attributes);
          for (std::size_t i = 0; i < outputs.size(); ++i) {
            outputs[i] = program.specs[program.outputs[i]];
          }
        },
    .definition =
        [](const Call& call, std::span<Tensor> outputs) {
          std::ranges::move(run(*program_in(call.attributes), take_inputs(call), nullptr),
                            outputs.begin());
        },
    .vjp = call_vjp,
    .batch = call_batch,
    .jvp_with_outputs = call_jvp,
    .linearize = call_linearize,
    .composite = &kCallRules,
    .sparse = [](Sparse& rule) { lift_patterns(call_lift, rule); },
};

}  // namespace

Tensors call_program(const ProgramPointer& program, Tensors inputs, Lender* lender) {
  if (std::ranges::any_of(inputs, is_tracer) && !is_every_call_seen()) {
    return dispatch_all(kCall, std::move(inputs), attributes_for(program), program->outputs.size());
  }
  return run(*program, std::move(inputs), lender);
}

Tensors call_for_each_example(const Call& call, std::size_t output_count, const Batched& inputs,
                              LeafFunction together) {
  if (!is_recording() || is_tracking_zeros() || inputs.values[0].size() < 2 ||
      traits_of(call.primitive, call.attributes).runs_user_code) {
    return together(inputs.values);
  }
  Specs specs = specs_of(inputs.values);
  Program program = [&] {
    const ChainScope untraced(nullptr);
    Program batched = record(kDeriving, together, specs).program;
    for (std::size_t i = 0; i < specs.size(); ++i) {
      specs[i].shape = backend::sizes(inputs.values[i]).subspan(inputs.has_batch[i] ? 1 : 0);
    }
    const auto one = [&](Tensors given) {
      return dispatch_all(call.primitive, std::move(given), call.attributes, output_count);
    };
    batched.examples = {shared(record(kDeriving, one, specs).program), inputs.has_batch};
    return batched;
  }();
  return dispatch_all(kCall, inputs.values, attributes_for(shared(std::move(program))),
                      output_count);
}

const Executable& executable_of(const Program& program) {
  return program.memo.get<Executable>({}, [&] {
    const TimedScope timed("jit", "optimising_seconds");
    const ChainScope untraced(nullptr);
    return Executable(program);
  });
}

}  // namespace tendril::detail
