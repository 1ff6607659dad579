#include "control/rules.hpp"

#include <algorithm>

#include "core/tracer.hpp"
#include "interpreters/recorder.hpp"

namespace tendril::detail {
namespace {

Duals track_zeros(LeafFunction function, const Duals& inputs) {
  ZeroTracker tracker(true);
  Tensors traced = inputs.values;
  for (std::size_t i = 0; i < traced.size(); ++i) {
    if (inputs.tangents[i].defined()) {
      traced[i] = tracker.trace(std::move(traced[i]), inputs.tangents[i]);
    }
  }
  const ChainScope scope(&tracker);
  Duals results{function(std::move(traced)), {}};
  for (Tensor& value : results.values) {
    results.tangents.push_back(own_tracer(tracker, value) != nullptr ? tracker.pattern_of(value)
                                                                     : Tensor());
    value = tracker.value_of(value);
  }
  return results;
}

Tensor full_pattern(const Spec& spec) {
  return broadcast_to(boxed("pattern", true, bool_, spec.device), spec.shape);
}

constexpr Lifting kTangents{push_within_rule, structural_zeros};
constexpr Lifting kPatterns{track_zeros, full_pattern};

}  // namespace

Tensors companions(const Duals& duals, const Marks& marks, const Lifting& lifting) {
  Tensors found;
  for (std::size_t i = 0; i < marks.size(); ++i) {
    if (marks[i]) {
      found.push_back(duals.tangents[i].defined()
                          ? duals.tangents[i]
                          : lifting.blank(backend::spec_of(duals.values[i])));
    }
  }
  return found;
}

void lift_tangents(LiftRule lift, Forward& rule) {
  Duals inputs{take_inputs(rule.call()), {}};
  for (std::size_t i = 0; i < inputs.values.size(); ++i) {
    inputs.tangents.push_back(rule.tangent(i));
  }
  const Call& call = rule.call();
  Duals results;
  if (has_probe(rule)) {
    // The outputs must not come from a call that is only recorded.
    Tensors outputs =
        dispatch_all(call.primitive, inputs.values, call.attributes, rule.output_count());
    const OwnedAttributes again = call.primitive.composite->pruned(
        call.attributes, Marks(outputs.size(), true), Effects::skip);
    results = {std::move(outputs), lift(again.get(), std::move(inputs), kTangents).tangents};
  } else {
    results = lift(call.attributes, std::move(inputs), kTangents);
  }
  for (std::size_t i = 0; i < rule.output_count(); ++i) {
    rule.set_output(i, std::move(results.values[i]));
    rule.set_tangent(i, std::move(results.tangents[i]));
  }
}

void lift_patterns(LiftRule lift, Sparse& rule) {
  Duals inputs{take_inputs(rule.call()), {}};
  for (std::size_t i = 0; i < inputs.values.size(); ++i) {
    inputs.tangents.push_back(rule.is_sparse(i) ? std::move(rule.pattern(i)) : Tensor());
  }
  Duals results = lift(rule.call().attributes, std::move(inputs), kPatterns);
  for (std::size_t i = 0; i < rule.outputs().size(); ++i) {
    rule.outputs()[i] = std::move(results.values[i]);
    if (results.tangents[i].defined()) {
      rule.mark(results.tangents[i], i);
    }
  }
}

bool has_values(const Call& call) {
  return !is_recording() &&
         std::ranges::all_of(call.inputs, [](const Input& input) { return is_concrete(*input); });
}

bool prefers_definition(const Call& call) {
  return traits_of(call.primitive, call.attributes).runs_user_code && has_values(call);
}

void refuse_writes_of_rules(std::string_view op, const Overlay& overlay) {
  if (!overlay.writes().empty()) {
    fail<TransformError>(op,
                         ": it is recorded, and a custom rule inside it writes to a Variable; "
                         "move that rule outside, or let a gradient hook report the value");
  }
}

Batched batched_inputs(const Batch& rule) {
  Batched inputs{take_inputs(rule.call()), {}};
  for (std::size_t i = 0; i < inputs.values.size(); ++i) {
    inputs.has_batch.push_back(rule.batched(i));
  }
  return inputs;
}

Batched with_batches(Batched batched, const Marks& wanted, std::int64_t size) {
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i]) {
      batched.values[i] = with_batch_axis(batched, i, size);
      batched.has_batch[i] = true;
    }
  }
  return batched;
}

void set_batched_outputs(const Batch& rule, Batched results, const Specs& specs) {
  for (std::size_t i = 0; i < specs.size(); ++i) {
    if (has_spec(vacancy(), specs[i])) {
      rule.set_shared_output(i, vacancy());
    } else if (results.has_batch[i]) {
      rule.set_output(i, std::move(results.values[i]));
    } else {
      rule.set_shared_output(i, std::move(results.values[i]));
    }
  }
}

Tensors residuals_of(const Backward& rule, std::size_t input_count) {
  Tensors residuals;
  residuals.reserve(rule.input_count() - input_count);
  for (std::size_t i = input_count; i < rule.input_count(); ++i) {
    residuals.push_back(rule.input(i));
  }
  return residuals;
}

Tensors take_cotangents(const Backward& rule) {
  Tensors cotangents(rule.output_count());
  for (std::size_t i = 0; i < cotangents.size(); ++i) {
    cotangents[i] = std::move(rule.cotangent(i));
  }
  return cotangents;
}

Tensors take_totals(const Backward& rule, const Marks& needs) {
  Tensors totals(needs.size());
  for (std::size_t i = 0; i < totals.size(); ++i) {
    if (needs[i] && rule.needs(i)) {
      totals[i] = rule.take_gathered(i);
    }
  }
  return totals;
}

void add_cotangents(const Backward& rule, Tensors cotangents) {
  for (std::size_t i = 0; i < cotangents.size(); ++i) {
    rule.add_cotangent(i, std::move(cotangents[i]));
  }
}

Tensor as_total(const Tensor& total, const Spec& spec) {
  const DType dtype = working_dtype(spec.dtype);
  return total.defined() ? total.astype(dtype) : structural_zeros({spec.shape, dtype, spec.device});
}

}  // namespace tendril::detail
