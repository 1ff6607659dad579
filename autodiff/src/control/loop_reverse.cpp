// A loop with a length stacks what each step must store, and a second loop goes back over the
// stacks. A loop with a test cannot, because the shapes of its stacks would depend on the data.
// Once its inputs have values, it keeps checkpoints and runs the steps between them again. Until
// then, its backward pass is left to the primitive `pullback`.

#include "control/loop_reverse.hpp"

#include <algorithm>

#include "control/linearization.hpp"
#include "control/loop.hpp"
#include "control/pullback.hpp"
#include "control/rules.hpp"
#include "interpreters/recorder.hpp"
#include "program/steps.hpp"

namespace tendril::detail {
namespace {

constexpr TracerKind kRecomputing{.transform = "while_loop", .has_real_value = true};

struct LinearizedLoop {
  const Linearization& parts() const {
    return Linearization::of(*loop.body, needs, loop.carry_count, loop.first_capture());
  }

  /// The inputs whose cotangents add up over the steps.
  Marks gathering() const {
    return joined_lists(Marks(loop.first_capture()), part(needs, loop.first_capture()));
  }

  std::string to_string() const { return loop.to_string(); }

  Loop loop;
  /// With each carry that comes to depend on a needed input.
  Marks needs;
  void (*pull)(const LinearizedLoop& linearized, Backward& rule) = nullptr;
  // With checkpoints: how many steps there were, and how many lie between two checkpoints.
  std::int64_t steps = 0;
  std::int64_t stride = 1;
};

/// The carry of the backward loop: the cotangents of the carry, then the totals of the captures.
/// `all` has an entry for each input, and only the needed ones count.
Tensors backward_carry(const LinearizedLoop& linearized, const Tensors& all) {
  const Loop& loop = linearized.loop;
  Tensors carry;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const Spec& spec = loop.body->specs[loop.body->inputs[i]];
    if (linearized.needs[i] && i < loop.carry_count) {
      carry.push_back(all[i].defined() ? all[i] : structural_zeros(spec));
    } else if (linearized.needs[i] && i >= loop.first_capture()) {
      carry.push_back(as_total(all[i], spec));
    }
  }
  return carry;
}

/// The residuals are the kept slices and captures, and then the stacks.
void pull_over_stacks(const LinearizedLoop& linearized, Backward& rule) {
  const Loop& loop = linearized.loop;
  const Linearization& parts = linearized.parts();
  const Marks carried = part(linearized.needs, 0, loop.carry_count);
  const Marks gathering = linearized.gathering();

  ListReader residuals(residuals_of(rule, gathering.size()));
  const Tensors kept_xs =
      only_defined(residuals.next(part(parts.kept(), loop.carry_count, loop.sliced_count)));
  const Tensors kept_captures =
      only_defined(residuals.next(part(parts.kept(), loop.first_capture())));
  const Tensors stacks = residuals.rest();
  ListReader cotangents(take_cotangents(rule));
  Tensors first = overlaid(take_totals(rule, gathering), cotangents.next(loop.carry_count));
  const Tensors of_outputs = cotangents.rest();

  Marks stacked;
  const auto step = [&](Tensors given) {
    ListReader reader(std::move(given));
    Tensors of_carry = reader.next(carried);
    const Tensors totals = reader.next(gathering);
    Tensors of_step = joined_lists(std::move(of_carry), reader.next(defined_marks(of_outputs)));
    Tensors slices = reader.next(kept_xs.size());
    const Tensors found = parts.pull(joined_lists(std::move(slices), kept_captures, reader.rest()),
                                     std::move(of_step), totals);
    const Tensors of_slices = part(found, loop.carry_count, loop.sliced_count);
    stacked = defined_marks(of_slices);
    return joined_lists(backward_carry(linearized, found), only_defined(of_slices));
  };
  const StepOrder forward = loop.order.value_or(StepOrder());
  ListReader results(record_loop(step, backward_carry(linearized, std::exchange(first, {})),
                                 joined_lists(only_defined(of_outputs), kept_xs, stacks),
                                 StepOrder{forward.length, !forward.reverse}));
  Tensors of_inputs = results.next(carried);
  Tensors totals = results.next(gathering);
  add_cotangents(
      rule, overlaid(std::move(totals), joined_lists(std::move(of_inputs), results.next(stacked))));
}

void stack_residuals(LinearizedLoop& linearized, Linearize& rule) {
  const Linearization& parts = linearized.parts();
  Loop forward = linearized.loop;
  forward.body = parts.forward();
  Tensors inputs = take_inputs(rule.call);
  rule.residuals = picked(inputs, parts.kept());
  ListReader results(dispatch_loop(forward, std::move(inputs)));
  rule.outputs = results.next(parts.active().size());
  rule.residuals = joined_lists(std::move(rule.residuals), results.rest());
  rule.active = joined_lists(std::move(rule.active), part(parts.active(), forward.carry_count));
  linearized.pull = pull_over_stacks;
}

/// The residuals are the captures, and then the carry at each checkpoint.
void pull_between_checkpoints(const LinearizedLoop& linearized, Backward& rule) {
  Loop loop = linearized.loop;
  loop.body = without_effects(loop.body);
  const Marks& needs = linearized.needs;
  const Tensors residuals = residuals_of(rule, needs.size());
  const Tensors captures = part(residuals, 0, needs.size() - loop.carry_count);

  Tensors found = overlaid(take_totals(rule, linearized.gathering()), take_cotangents(rule));
  for (std::size_t i = loop.carry_count; i < needs.size(); ++i) {
    found[i] = needs[i] ? as_total(found[i], rule.input_spec(i)) : Tensor();
  }
  for (std::int64_t index = (linearized.steps + linearized.stride - 1) / linearized.stride;
       index-- > 0;) {
    const Tensors inputs = joined_lists(
        part(residuals, captures.size() + static_cast<std::size_t>(index) * loop.carry_count,
             loop.carry_count),
        captures);
    const auto segment = [&](Tensors primals) {
      ListReader traced(overlaid(inputs, ListReader(std::move(primals)).next(needs)));
      Tensors carry = traced.next(loop.carry_count);
      Body body(loop, traced.rest());
      for (auto left = std::min(linearized.stride, linearized.steps - index * linearized.stride);
           left > 0; --left) {
        carry = body(std::move(carry));
      }
      return carry;
    };
    Tape tape;
    tape.record(kRecomputing, segment, picked(inputs, needs));
    ListReader sofar(std::move(found));
    Tensors cotangents = sofar.next(loop.carry_count);
    Tensors totals = picked(joined_lists(Tensors(loop.carry_count), sofar.rest()), needs);
    found = ListReader(std::move(tape).pull_within_rule(std::move(cotangents), std::move(totals)))
                .next(needs);
  }
  add_cotangents(rule, std::move(found));
}

/// With the header of each tensor, and its entry on a tape.
double bytes_with_overhead(const Specs& specs) {
  double bytes = 0;
  for (const Spec& spec : specs) {
    bytes += 256 + static_cast<double>(bytes_of(spec));
  }
  return bytes;
}

/// A loop of short steps, with many of them in each of its own, which generated code runs at once.
Loop in_long_steps(const Loop& loop) {
  constexpr std::int64_t kSteps = 64;
  constexpr double kMostBytes = 16 << 10;
  const Program& body = *loop.body;
  double bytes = 0;
  for (const Program::Step& step : body.steps) {
    bytes += static_cast<double>(output_bytes(body, step));
  }
  const Traits traits = traits_of(body);
  if (bytes > kMostBytes || traits.has_effects || traits.reverse_has_effects ||
      traits.runs_user_code || is_every_call_seen()) {
    return loop;
  }
  return body.memo.get<Loop>({}, [&] {
    const auto many = [&](const Tensors& given) {
      const auto step = [&](Tensors carry) {
        return replay(body, joined_lists(std::move(carry), part(given, loop.carry_count)));
      };
      return record_bounded_loop(step, part(given, 0, loop.carry_count), kSteps);
    };
    const ChainScope untraced(nullptr);
    return Loop{shared(record(kWhileLoop, many, body.specs_of(body.inputs)).program),
                loop.carry_count,
                0,
                {}};
  });
}

/// Whenever the checkpoints take more memory than the steps between two of them would, every other
/// one is dropped. So both grow as the square root of the number of steps.
void keep_checkpoints(LinearizedLoop& linearized, Linearize& rule) {
  const Loop& loop = linearized.loop = in_long_steps(linearized.loop);
  const Specs specs = loop.body->specs_of(loop.body->inputs);
  // Each segment also passes over the totals.
  const double checkpoint_bytes = bytes_with_overhead(
      joined_lists(part(specs, 0, loop.carry_count), picked(specs, linearized.gathering())));
  const double step_bytes = 256 * static_cast<double>(specs.size()) +
                            bytes_with_overhead(linearized.parts().stored_specs());

  ListReader inputs(take_inputs(rule.call));
  Tensors carry = inputs.next(loop.carry_count);
  rule.residuals = inputs.rest();
  Body body(loop, rule.residuals);
  PooledVector<Tensors> checkpoints;
  linearized.stride = 16;
  for (; static_cast<bool>(carry[0]); ++linearized.steps) {
    const auto count = static_cast<double>(checkpoints.size());
    if (linearized.steps % (2 * linearized.stride) == 0 &&
        count * checkpoint_bytes > static_cast<double>(linearized.stride) * step_bytes) {
      for (std::size_t i = 2; i < checkpoints.size(); i += 2) {
        checkpoints[i / 2] = std::move(checkpoints[i]);
      }
      checkpoints.resize(checkpoints.size() / 2);
      linearized.stride *= 2;
    }
    if (linearized.steps % linearized.stride == 0) {
      checkpoints.push_back(carry);
    }
    carry = body(std::move(carry));
  }
  rule.outputs = std::move(carry);
  for (Tensors& checkpoint : checkpoints) {
    rule.residuals = joined_lists(std::move(rule.residuals), std::move(checkpoint));
  }
  linearized.pull = pull_between_checkpoints;
}

/// The residuals are the inputs.
void pull_later(const LinearizedLoop& linearized, Backward& rule) {
  Loop loop = linearized.loop;
  loop.body = without_effects(loop.body);
  Marks needs(linearized.needs.size());
  for (std::size_t i = 0; i < needs.size(); ++i) {
    needs[i] = rule.needs(i);
  }
  const auto run = [&](Tensors inputs) { return dispatch_loop(loop, std::move(inputs)); };
  add_cotangents(
      rule, deferred_pullback(run, residuals_of(rule, needs.size()), needs, take_cotangents(rule)));
}

void keep_inputs(LinearizedLoop& linearized, Linearize& rule) {
  rule.residuals = take_inputs(rule.call);
  rule.outputs = dispatch_loop(linearized.loop, rule.residuals);
  linearized.pull = pull_later;
}

}  // namespace

bool loop_linearize(Linearize& rule) {
  if (prefers_definition(rule.call)) {
    return false;
  }
  const Loop& loop = *shared_in<Loop>(rule.call.attributes);
  LinearizedLoop linearized{loop, loop.settle(rule.needs, Flow::derivative)};
  rule.active = part(linearized.needs, 0, loop.carry_count);
  if (loop.order) {
    stack_residuals(linearized, rule);
  } else if (has_values(rule.call)) {
    keep_checkpoints(linearized, rule);
  } else {
    keep_inputs(linearized, rule);
  }
  rule.attributes = OwnedAttributes(sharing(std::move(linearized)));
  return true;
}

void loop_vjp(Backward& rule) {
  const LinearizedLoop& linearized = *shared_in<LinearizedLoop>(rule.attributes());
  linearized.pull(linearized, rule);
}

}  // namespace tendril::detail
