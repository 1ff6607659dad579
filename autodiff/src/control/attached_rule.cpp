#include "control/attached_rule.hpp"

#include <algorithm>

#include "core/tracer.hpp"
#include "interpreters/batching.hpp"
#include "interpreters/tape.hpp"
#include "ops/family.hpp"
#include "program/composite.hpp"
#include "program/replay.hpp"

namespace tendril::detail {
namespace {

/// Its tracers hold zeros that stand for every derivative, so no result may depend on their values.
constexpr TracerKind kTransposing{
    .transform = "the transpose of a custom rule",
    .has_real_value = false,
    .remedy =
        "a rule that reads or compares its derivatives serves one mode alone: reverse for "
        "custom_vjp, forward for custom_jvp",
    .is_probe = true,
};

/// The primitive of one call. Its inputs are the results, the saved values and the arguments.
struct CustomCall : Primitive {
  LinearMaps maps;
  std::size_t saved_count = 0;
};

/// Keeps the primitive alive as long as a tape or a program refers to it.
struct CustomAttributes {
  std::shared_ptr<const CustomCall> call;
  bool operator==(const CustomAttributes&) const = default;
};

const CustomCall& as_custom(const Primitive& primitive) {
  return static_cast<const CustomCall&>(primitive);
}

template <class List = Tensors, std::invocable<std::size_t> Get>
List collect(std::size_t begin, std::size_t end, const Get& get) {
  List values;
  for (std::size_t i = begin; i < end; ++i) {
    values.push_back(get(i));
  }
  return values;
}

/// `map`, or without one the transpose of `other`. The results have `specs`.
Tensors apply_map(const LinearMap& map, const LinearMap& other, const Tensors& saved,
                  const Tensors& derivatives, const Specs& specs) {
  if (map) {
    return map(saved, derivatives);
  }
  // The pullback of a linear map is its transpose, wherever it is taken.
  Tape tape;
  tape.record(
      kTransposing, [&](const Tensors& probes) { return other(saved, probes); },
      with_zeros(Tensors(specs.size()), specs));
  return std::move(tape).pull(derivatives);
}

void custom_forward(Forward& rule) {
  const CustomCall& custom = as_custom(rule.call().primitive);
  const std::size_t count = rule.output_count();
  const Tensors tangents =
      collect(custom.saved_count + count, rule.call().inputs.size(), [&](std::size_t i) {
        return custom.maps.exact || rule.tangent(i).defined() ? rule.tangent(i)
                                                              : zeros_like(rule.input(i));
      });
  const Tensors found = apply_map(
      custom.maps.forward, custom.maps.reverse,
      collect(count, count + custom.saved_count, [&](std::size_t i) { return rule.input(i); }),
      tangents,
      collect<Specs>(0, count, [&](std::size_t i) { return backend::spec_of(rule.output(i)); }));
  for (std::size_t i = 0; i < count; ++i) {
    if (found[i].defined()) {
      rule.set_tangent(i, found[i]);
    }
  }
}

void custom_backward(Backward& rule) {
  const CustomCall& custom = as_custom(rule.primitive());
  const std::size_t first = custom.saved_count + rule.output_count();
  const Tensors cotangents = collect(0, rule.output_count(), [&](std::size_t i) {
    return custom.maps.exact || rule.cotangent(i).defined() ? rule.cotangent(i)
                                                            : backend::zeros(rule.output_spec(i));
  });
  const Tensors found = apply_map(
      custom.maps.reverse, custom.maps.forward,
      collect(rule.output_count(), first, [&](std::size_t i) { return rule.input(i); }), cotangents,
      collect<Specs>(first, rule.input_count(), [&](std::size_t i) { return rule.input_spec(i); }));
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (found[i].defined()) {
      rule.add_cotangent(first + i, found[i]);
    }
  }
}

/// `map` for a batch of derivatives, and of those saved values that have one.
LinearMap batched_map(const LinearMap& map, const std::vector<bool>& has_batch, std::int64_t size) {
  if (!map) {
    return {};
  }
  return [map, has_batch, size](const Tensors& saved, const Tensors& derivatives) {
    Batched inputs{joined_lists(saved, only_defined(derivatives)), has_batch};
    inputs.has_batch.resize(inputs.values.size(), true);
    Tensors found;
    const auto one_example = [&](const Tensors& all) {
      found = map(part(all, 0, saved.size()),
                  ListReader(part(all, saved.size())).next(defined_marks(derivatives)));
      return only_defined(found);
    };
    ListReader batches(map_batch(one_example, inputs, size));
    return batches.next(defined_marks(found));
  };
}

/// The outputs for an example that is all zeros, for when the batch is empty.
Tensors on_blank_example(const Batch& rule) {
  const Tensors example = collect(0, rule.call().inputs.size(), [&](std::size_t i) {
    const Tensor& input = rule.input(i);
    return rule.batched(i) ? backend::zeros({rule.example_sizes(i), input.dtype(), input.device()})
                           : input;
  });
  return dispatch_all(rule.call().primitive, example, rule.call().attributes,
                      rule.outputs().size());
}

void custom_batch(Batch& rule) {
  const CustomCall& custom = as_custom(rule.call().primitive);
  const std::size_t count = rule.outputs().size();
  const std::size_t first = count + custom.saved_count;
  const auto has_batch =
      collect<Marks>(count, first, [&](std::size_t i) { return rule.batched(i); });
  const auto with_batch = [&](std::size_t i) { return rule.batched_input(i); };
  LinearMaps maps = custom.maps;
  maps.forward = batched_map(maps.forward, has_batch, rule.size());
  maps.reverse = batched_map(maps.reverse, has_batch, rule.size());
  const Tensors outputs = attach_rule(
      custom.name, std::move(maps),
      collect(count, first, [&](std::size_t i) { return rule.input(i); }),
      collect(0, count, with_batch), collect(first, rule.call().inputs.size(), with_batch));
  for (std::size_t i = 0; i < count; ++i) {
    if (custom.maps.exact && !rule.batched(i)) {
      // It is the same for all examples, and so is its derivative.
      rule.set_shared_output(i, rule.size() > 0 ? outputs[i][0] : on_blank_example(rule)[i]);
    } else {
      rule.set_output(i, outputs[i]);
    }
  }
}

constexpr CompositeRules kExactRules{
    .dependents =
        [](backend::Attributes /*attributes*/, const Marks& inputs, Flow flow, Marks& outputs) {
          if (flow == Flow::batch) {
            outputs = part(inputs, 0, outputs.size());
          }
        },
};

constexpr Primitive kCustomCall{
    .name = {},
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          for (std::size_t i = 0; i < outputs.size(); ++i) {
            outputs[i] = backend::spec_of(call[i]);
          }
        },
    .definition =
        [](const Call& call, std::span<Tensor> outputs) {
          for (std::size_t i = 0; i < outputs.size(); ++i) {
            outputs[i] = call[i];
          }
        },
    .jvp = custom_forward,
    .vjp = custom_backward,
    .batch = custom_batch,
    .kind = PrimitiveKind::identity,
};

}  // namespace

constexpr TracerKind kLinearizing = kTransposing;

Tensors attach_rule(std::string_view op, LinearMaps maps, const Tensors& saved,
                    const Tensors& results, const Tensors& arguments) {
  const auto custom =
      std::make_shared<CustomCall>(CustomCall{kCustomCall, std::move(maps), saved.size()});
  custom->name = op;
  custom->selects = custom->maps.traits.selects;
  custom->reverse_has_effects = custom->maps.traits.reverse_has_effects;
  custom->runs_user_code = custom->maps.traits.runs_user_code;
  custom->composite = custom->maps.exact ? &kExactRules : nullptr;
  std::uint32_t kept = 0;
  for (std::size_t i = results.size(); i < results.size() + saved.size(); ++i) {
    kept |= 1U << std::min<std::size_t>(i, 31);
  }
  custom->residuals = always({.inputs = kept});
  return results.empty() ? results
                         : dispatch_all(*custom, joined_lists(results, saved, arguments),
                                        CustomAttributes{custom}, results.size());
}

}  // namespace tendril::detail
