#include "control/loop.hpp"

#include <algorithm>

#include "control/call.hpp"
#include "control/lanes.hpp"
#include "control/loop_reverse.hpp"
#include "control/rules.hpp"
#include "control/switch.hpp"
#include "executable/translator.hpp"
#include "interpreters/recorder.hpp"
#include "program/simplify.hpp"
#include "program/split.hpp"
#include "state/overlay.hpp"

namespace tendril::detail {
namespace {

using backend::Attributes;

const Loop& loop_in(Attributes attributes) { return *shared_in<Loop>(attributes); }

/// A list that has an entry for each input of a loop.
template <class List>
struct Parts {
  Parts(const Loop& loop, const List& inputs)
      : carry(part(inputs, 0, loop.carry_count)),
        sliced(part(inputs, loop.carry_count, loop.sliced_count)),
        captures(part(inputs, loop.first_capture())) {}

  List carry;
  List sliced;
  List captures;
};

void run_loop(const Call& call, std::span<Tensor> outputs) {
  const Loop& loop = loop_in(call.attributes);
  ListReader inputs(take_inputs(call));
  Tensors carry = inputs.next(loop.carry_count);
  const Tensors xs = inputs.next(loop.sliced_count);
  Body body(loop, inputs.rest());
  if (loop.order) {
    const auto step = [&body](Tensors given) { return body(std::move(given)); };
    carry = step_through(step, std::move(carry), xs, *loop.order);
  }
  while (!loop.order && static_cast<bool>(carry[0])) {
    carry = body(std::move(carry));
  }
  std::ranges::move(carry, outputs.begin());
}

/// One loop over the values and their companions.
// NOLINTNEXTLINE(performance-unnecessary-value-param): other rules of this type move from it.
Duals loop_lift(Attributes attributes, Duals inputs, const Lifting& lifting) {
  const Loop& loop = loop_in(attributes);
  const Parts has(loop, loop.settle(defined_marks(inputs.tangents), Flow::derivative));
  const Parts values(loop, inputs.values);
  const Parts others(loop, inputs.tangents);
  Marks stacked;
  const auto step = [&](Tensors given) {
    ListReader reader(std::move(given));
    const Duals carry{reader.next(loop.carry_count), reader.next(has.carry)};
    const Duals slices{reader.next(loop.sliced_count), reader.next(has.sliced)};
    const Duals next = lifting.apply(
        replaying(*loop.body), {joined_lists(carry.values, slices.values, values.captures),
                                joined_lists(carry.tangents, slices.tangents, others.captures)});
    const Tensors beside_outputs = part(next.tangents, loop.carry_count);
    stacked = defined_marks(beside_outputs);
    return joined_lists(part(next.values, 0, loop.carry_count),
                        companions(next, has.carry, lifting), part(next.values, loop.carry_count),
                        only_defined(beside_outputs));
  };
  ListReader results(
      record_loop(step, joined_lists(values.carry, companions(inputs, has.carry, lifting)),
                  joined_lists(values.sliced, only_defined(others.sliced)), loop.order));
  const Duals carry{results.next(loop.carry_count), results.next(has.carry)};
  const Duals outputs{results.next(stacked.size()), results.next(stacked)};
  return {joined_lists(carry.values, outputs.values),
          joined_lists(carry.tangents, outputs.tangents)};
}

bool loop_jvp(Forward& rule) {
  if (prefers_definition(rule.call())) {
    return false;
  }
  lift_tangents(loop_lift, rule);
  return true;
}

/// For a test that differs between examples. The loop goes on while any example does.
Tensors run_each_to_its_end(const Loop& loop, const Batched& inputs, std::int64_t size) {
  require_no_effects(kWhileLoop.transform, *loop.body);
  const Parts values(loop, inputs.values);
  if (size == 0) {
    return values.carry;
  }
  const auto step = [&](const Tensors& given) {
    const Tensors now = part(given, 1);
    const Tensors all =
        run_lanes(*loop.body, {joined_lists(now, values.captures), inputs.has_batch}, now[0]);
    const Tensors next = select_lanes(now[0], all, now);
    return joined_lists(Tensors{any(next[0])}, next);
  };
  return part(record_loop(step, joined_lists(Tensors{any(values.carry[0])}, values.carry), {}, {}),
              1);
}

/// Exchanges the axis of the batch and that of the steps in the marked tensors.
Tensors with_axes_swapped(Tensors tensors, const Marks& marks) {
  for (std::size_t i = 0; i < marks.size(); ++i) {
    if (marks[i]) {
      tensors[i] = swapaxes(tensors[i], 0, 1);
    }
  }
  return tensors;
}

void loop_batch(Batch& rule) {
  const Loop& loop = loop_in(rule.call().attributes);
  Batched inputs = batched_inputs(rule);
  const Marks has_batch = loop.settle(inputs.has_batch, Flow::batch);
  inputs = with_batches(std::move(inputs), has_batch, rule.size());
  if (!loop.order && has_batch[0]) {
    const auto together = [&](Tensors given) {
      return run_each_to_its_end(loop, {std::move(given), has_batch}, rule.size());
    };
    set_batched_outputs(
        rule, all_batched(call_for_each_example(rule.call(), loop.carry_count, inputs, together)),
        loop.output_specs());
    return;
  }
  const Parts has(loop, has_batch);
  const Parts values(loop, inputs.values);
  Marks stacked;
  const auto step = [&](Tensors given) {
    Batched next =
        run_batched(replaying(*loop.body),
                    {joined_lists(std::move(given), values.captures), has_batch}, rule.size());
    stacked = part(next.has_batch, loop.carry_count);
    return with_batches(std::move(next), has.carry, rule.size()).values;
  };
  ListReader results(
      record_loop(step, values.carry, with_axes_swapped(values.sliced, has.sliced), loop.order));
  Tensors carry = results.next(loop.carry_count);
  set_batched_outputs(rule,
                      {joined_lists(std::move(carry), with_axes_swapped(results.rest(), stacked)),
                       joined_lists(has.carry, stacked)},
                      loop.output_specs());
}

lowering::Nodes lower_loop(Translator& translator, Attributes attributes,
                           const lowering::Nodes& inputs) {
  const Loop& loop = loop_in(attributes);
  const Parts nodes(loop, inputs);
  return translator.graph().loop(loop.order ? std::optional(loop.order->length) : std::nullopt,
                                 loop.order && loop.order->reverse, nodes.carry, nodes.sliced,
                                 [&](const lowering::Nodes& given) {
                                   return translator.add(*loop.body,
                                                         joined_lists(given, nodes.captures));
                                 });
}

constexpr CompositeRules kLoopRules{
    .traits = [](Attributes attributes) { return traits_of(*loop_in(attributes).body); },
    .dependents =
        [](Attributes attributes, const Marks& inputs, Flow flow, Marks& outputs) {
          const Loop& loop = loop_in(attributes);
          const Marks settled = loop.settle(inputs, flow);
          outputs = dependents(*loop.body, settled, flow);
          std::copy_n(settled.begin(), loop.carry_count, outputs.begin());
        },
    .pruned =
        [](Attributes attributes, const Marks& wanted, Effects effects) {
          Loop loop = loop_in(attributes);
          loop.body = pruned(
              loop.body,
              joined_lists(Marks(loop.carry_count, true), part(wanted, loop.carry_count)), effects);
          return OwnedAttributes(sharing(std::move(loop)));
        },
    .lower = lower_loop,
};

constexpr Primitive kLoop{
    .name = "loop",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          std::ranges::copy(loop_in(call.attributes).output_specs(), outputs.begin());
        },
    .definition = run_loop,
    .vjp = loop_vjp,
    .batch = loop_batch,
    .jvp_with_outputs = loop_jvp,
    .linearize = loop_linearize,
    .composite = &kLoopRules,
    // A derivative of the carry that starts as a symbolic zero becomes a structural one.
    .selects = true,
    .sparse = [](Sparse& rule) { lift_patterns(loop_lift, rule); },
};

}  // namespace

Specs Loop::output_specs() const {
  Specs specs = body->specs_of(body->outputs);
  for (Spec& spec : std::span(specs).subspan(carry_count)) {
    if (order && !has_spec(vacancy(), spec)) {
      spec.shape = with_leading(order->length, spec.shape);
    }
  }
  return specs;
}

std::string Loop::to_string() const {
  const Split& parts = split(*body, first_capture());
  const std::string heading =
      order ? concatenate(order->length, order->reverse ? " reversed" : "", " steps") : "while";
  return (parts.fixed->steps.empty()
              ? ""
              : as_block("once", simplified(*parts.fixed).to_string()) + " ") +
         as_block(heading, simplified(*parts.rest).to_string());
}

Marks Loop::settle(Marks inputs, Flow flow) const {
  for (bool grew = true; grew;) {
    const Marks next = dependents(*body, inputs, flow);
    // Examples that stop at different steps differ in all of the carry.
    const bool reaches_all = flow == Flow::batch && !order && inputs[0];
    grew = false;
    for (std::size_t i = 0; i < carry_count; ++i) {
      if ((next[i] || reaches_all) && !inputs[i]) {
        inputs[i] = grew = true;
      }
    }
  }
  return inputs;
}

Body::Body(const Loop& loop, Tensors captures)
    : program_(loop.body),
      parts_(split(*loop.body, loop.first_capture())),
      fixed_(std::move(captures)) {}

Tensors Body::operator()(Tensors given) {
  if (!std::exchange(has_started_, true) && !parts_.fixed->outputs.empty()) {
    fixed_ = joined_lists(fixed_, call_program(parts_.fixed, fixed_));
  }
  return call_program(parts_.rest, joined_lists(std::move(given), fixed_));
}

Tensors dispatch_loop(Loop loop, Tensors inputs) {
  const Program& body = *loop.body;
  if (body.specs_of(part(body.inputs, 0, loop.carry_count)) !=
      body.specs_of(part(body.outputs, 0, loop.carry_count))) {
    throw std::logic_error("loop: the body changes the specs of its carry");
  }
  return dispatch_all(kLoop, std::move(inputs), sharing(std::move(loop)), body.outputs.size());
}

Tensors record_bounded_loop(LeafFunction step, Tensors carry, std::int64_t most_steps) {
  const auto guarded = [&](const Tensors& given) {
    return run_switch(given[0], 2,
                      [&](std::size_t goes_on) { return goes_on != 0 ? step(given) : given; });
  };
  return record_loop(guarded, std::move(carry), {}, StepOrder{most_steps, false});
}

Tensors record_loop(LeafFunction step, Tensors carry, Tensors xs, std::optional<StepOrder> order) {
  Specs specs = specs_of(carry);
  for (const Tensor& x : xs) {
    specs.push_back({backend::sizes(x).subspan(1), x.dtype(), x.device()});
  }
  std::optional<Overlay> overlay(std::in_place);
  auto [body, captures] = record(order ? kScan : kWhileLoop, step, specs);
  if (order && order->length > 0 && !overlay->writes().empty()) {
    // A custom rule has written to a Variable, and must do so at each step.
    overlay.reset();
    return step_through(step, std::move(carry), xs, *order);
  }
  refuse_writes_of_rules(kWhileLoop.transform, *overlay);
  overlay.reset();

  // To slice what the body does not read would keep it from being pruned.
  const Marks is_read = needed_values(body, {}, body.outputs, Effects::keep);
  Marks is_kept(body.inputs.size(), true);
  for (std::size_t i = carry.size(); i < is_kept.size(); ++i) {
    is_kept[i] = is_read[body.inputs[i]];
  }
  const Loop loop{
      shared(extracted(body, picked(body.inputs, is_kept), body.outputs, Effects::keep)),
      carry.size(),
      static_cast<std::size_t>(std::ranges::count(part(is_kept, carry.size(), xs.size()), true)),
      order};
  if (order && order->length == 0) {
    const Specs stacked = part(loop.output_specs(), carry.size());
    return joined_lists(std::move(carry), with_zeros(Tensors(stacked.size()), stacked));
  }
  Tensors inputs =
      picked(joined_lists(std::move(carry), std::move(xs), std::move(captures)), is_kept);
  return dispatch_loop(loop, std::move(inputs));
}

}  // namespace tendril::detail
