// The primitive `pullback`. For a program P it computes F(x, c), the derivative by x of <c, P(x)>.
// Each of its rules gives the pullback of another program, so it nests to any order.

#include "control/pullback.hpp"

#include <algorithm>

#include "control/rules.hpp"
#include "interpreters/recorder.hpp"
#include "program/split.hpp"

namespace tendril::detail {
namespace {

using backend::Attributes;

constexpr TracerKind kRecording{.transform = "while_loop", .has_real_value = false};
constexpr TracerKind kPulling{.transform = "while_loop", .has_real_value = true};

/// Its inputs are those of the program, a cotangent for each output of the program, and a
/// structural zero, which makes sure that a ZeroTracker sees the call.
struct Pullback {
  Specs output_specs() const { return picked(program->specs_of(program->inputs), needs); }
  std::string to_string() const { return as_block("reverse", program->to_string()); }

  ProgramPointer program;
  Marks needs;
};

const Pullback& pullback_in(Attributes attributes) { return *shared_in<Pullback>(attributes); }

/// The parts of a list that has an entry for each input.
struct Operands {
  Operands(const Pullback& pullback, const Tensors& all)
      : x(part(all, 0, pullback.needs.size())),
        c(part(all, x.size(), pullback.program->outputs.size())) {}

  Tensors x;
  Tensors c;
};

Tape tape_of(const Pullback& pullback, const Tensors& x) {
  const auto traced = [&](Tensors primals) {
    return replay(*pullback.program,
                  overlaid(x, ListReader(std::move(primals)).next(pullback.needs)));
  };
  Tape tape;
  tape.record(kPulling, traced, picked(x, pullback.needs));
  return tape;
}

void compute_cotangents(const Call& call, std::span<Tensor> outputs) {
  const Pullback& pullback = pullback_in(call.attributes);
  const auto [x, c] = Operands(pullback, take_inputs(call));
  std::ranges::move(with_zeros(tape_of(pullback, x).pull(c), pullback.output_specs()),
                    outputs.begin());
}

void compute_patterns(const Call& call, std::span<Tensor> outputs) {
  const Pullback& pullback = pullback_in(call.attributes);
  const auto [x, c] = Operands(pullback, take_inputs(call));
  Tape tape = tape_of(pullback, x);
  ZeroTracker tracker(false);
  const ChainScope scope(&tracker);
  const Tensors found = with_zeros(std::move(tape).pull_within_rule(c), pullback.output_specs());
  std::ranges::transform(found, outputs.begin(),
                         [&](const Tensor& each) { return tracker.pattern_of(each); });
}

/// The results are those of the needed inputs alone.
Tensors dispatch_pullback(const Primitive& primitive, LeafFunction function, const Tensors& x,
                          Marks needs, const Tensors& c) {
  const auto seeded = [&](Tensors given) {
    return picked(function(std::move(given)), defined_marks(c));
  };
  auto [program, captures] = record(kRecording, seeded, specs_of(x));
  needs.resize(program.inputs.size());
  const Pullback pullback{shared(std::move(program)), std::move(needs)};
  return dispatch_all(primitive,
                      joined_lists(x, captures, only_defined(c), Tensors{structural_zeros({})}),
                      sharing(pullback), pullback.output_specs().size());
}

/// P'(x) dx as a program of x and the defined ones of dx. Its results are P(x) and then their
/// tangents.
Program with_tangents(const Pullback& pullback, const Tensors& dx) {
  if (traits_of(*pullback.program).reverse_has_effects) {
    fail<TransformError>(
        "while_loop: a second derivative would run its gradient hooks twice; move them out of the "
        "loop");
  }
  const auto pushed = [&](Tensors given) {
    ListReader reader(std::move(given));
    const Duals inputs{reader.next(dx.size()), reader.next(defined_marks(dx))};
    const Duals results = push_forward(replaying(*pullback.program), inputs);
    return joined_lists(results.values, with_zeros(results.tangents, specs_of(results.values)));
  };
  // It follows its own structural zeros, since no tracker outside reaches into it.
  bool has_checks = false;
  const OutlookScope careful(Outlook::careful, has_checks);
  const ChainScope untraced(nullptr);
  const Specs specs = joined_lists(pullback.program->specs_of(pullback.program->inputs),
                                   specs_of(only_defined(dx)));
  return record(kRecording, pushed, specs).program;
}

/// dF is the derivative by x of <dc, P(x)> + <c, P'(x) dx>.
void pullback_jvp(Forward& rule) {
  const Pullback& pullback = pullback_in(rule.call().attributes);
  Tensors tangents;
  for (std::size_t i = 0; i < rule.call().inputs.size(); ++i) {
    tangents.push_back(rule.tangent(i));
  }
  const auto [x, c] = Operands(pullback, take_inputs(rule.call()));
  const auto [dx, dc] = Operands(pullback, tangents);
  const Program both = with_tangents(pullback, dx);
  const Tensors found = deferred_pullback(replaying(both), joined_lists(x, only_defined(dx)),
                                          pullback.needs, joined_lists(dc, c));
  const Tensors needed = picked(found, pullback.needs);
  for (std::size_t i = 0; i < needed.size(); ++i) {
    rule.set_tangent(i, needed[i]);
  }
}

/// <u, F> is <c, P'(x) u>. Its derivative by c is P'(x) u, and that by x is a pullback.
void pullback_vjp(Backward& rule) {
  const Pullback& pullback = pullback_in(rule.attributes());
  const auto [x, c] = Operands(pullback, residuals_of(rule, 0));
  const Tensors u = ListReader(take_cotangents(rule)).next(pullback.needs);
  const Program both = with_tangents(pullback, u);
  const Tensors inputs = joined_lists(x, only_defined(u));
  Marks needs(x.size());
  for (std::size_t i = 0; i < needs.size(); ++i) {
    needs[i] = rule.needs(i);
  }
  Tensors of_x(x.size());
  if (any_marked(needs)) {
    of_x = deferred_pullback(replaying(both), inputs, needs, joined_lists(Tensors(c.size()), c));
  }
  add_cotangents(rule, joined_lists(std::move(of_x), part(replay(both, inputs), c.size())));
}

/// Each example needs a cotangent of its own, so an input that gets one must have the batch.
void pullback_batch(Batch& rule) {
  const Pullback& pullback = pullback_in(rule.call().attributes);
  const Marks wanted = joined_lists(pullback.needs, Marks(pullback.program->outputs.size(), true));
  const Batched inputs = with_batches(batched_inputs(rule), wanted, rule.size());
  const auto [x, c] = Operands(pullback, inputs.values);
  const Marks has_batch = part(inputs.has_batch, 0, x.size());
  const auto batched = [&](Tensors given) {
    return map_batch(replaying(*pullback.program), {std::move(given), has_batch}, rule.size());
  };
  std::ranges::move(dispatch_pullback(rule.call().primitive, batched, x, pullback.needs, c),
                    rule.outputs().begin());
}

constexpr CompositeRules kPullbackRules{
    .traits =
        [](Attributes attributes) {
          Traits traits = traits_of(*pullback_in(attributes).program);
          traits.has_effects |= traits.reverse_has_effects;
          return traits;
        },
};

void infer_pullback(const Call& call, std::span<Spec> outputs) {
  std::ranges::copy(pullback_in(call.attributes).output_specs(), outputs.begin());
}

/// Where the results of `pullback` are not structural zeros.
constexpr Primitive kPatterns{
    .name = "pullback_patterns",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          infer_pullback(call, outputs);
          for (Spec& output : outputs) {
            output.dtype = bool_;
          }
        },
    .definition = compute_patterns,
    .batch = pullback_batch,
    .piecewise_constant = true,
};

/// The patterns of the cotangents become a selection at the end of the program.
void pullback_sparse(Sparse& rule) {
  const Pullback& pullback = pullback_in(rule.call().attributes);
  const auto [x, c] = Operands(pullback, take_inputs(rule.call()));
  const auto selecting = [&, first = x.size()](Tensors given) {
    Tensors results = replay(*pullback.program, std::move(given));
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (rule.is_sparse(first + i)) {
        results[i] = where(rule.pattern(first + i), results[i], 0);
      }
    }
    return results;
  };
  std::ranges::move(dispatch_pullback(rule.call().primitive, selecting, x, pullback.needs, c),
                    rule.outputs().begin());
  // A second pass would repeat the user's hooks and rules.
  if (const Traits traits = traits_of(*pullback.program);
      !traits.reverse_has_effects && !traits.runs_user_code) {
    const Tensors patterns = dispatch_pullback(kPatterns, selecting, x, pullback.needs, c);
    for (std::size_t i = 0; i < patterns.size(); ++i) {
      rule.mark(patterns[i], i);
    }
  }
}

constexpr Primitive kPullback{
    .name = "pullback",
    .infer = infer_pullback,
    .definition = compute_cotangents,
    .jvp = pullback_jvp,
    .vjp = pullback_vjp,
    .batch = pullback_batch,
    .residuals = always({.inputs = kAllValues}),
    .composite = &kPullbackRules,
    .sparse = pullback_sparse,
};

}  // namespace

Tensors deferred_pullback(LeafFunction function, const Tensors& inputs, const Marks& needs,
                          const Tensors& cotangents) {
  return ListReader(dispatch_pullback(kPullback, function, inputs, needs, cotangents)).next(needs);
}

}  // namespace tendril::detail
