#include "attached_rule.hpp"

#include <algorithm>

#include "batching.hpp"
#include "core/tracer.hpp"
#include "identities.hpp"
#include "ops/family.hpp"
#include "tape.hpp"

namespace tendril::detail {
namespace {

/// Its tracers hold zeros that stand for every derivative, so no result may depend on their values.
constexpr TracerKind kTransposing{
    .transform = "the transpose of a custom rule",
    .has_real_value = false,
    .remedy =
        "a rule that reads or compares its derivatives serves one mode alone: reverse for "
        "custom_vjp, forward for custom_jvp",
};

/// The primitive of one call. Its inputs are the saved values, the results and the arguments.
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
      collect(0, custom.saved_count, [&](std::size_t i) { return rule.input(i); }), tangents,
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
      collect(0, custom.saved_count, [&](std::size_t i) { return rule.input(i); }), cotangents,
      collect<Specs>(first, rule.input_count(), [&](std::size_t i) { return rule.input_spec(i); }));
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (found[i].defined()) {
      rule.add_cotangent(first + i, found[i]);
    }
  }
}

Tensors only_defined(Tensors tensors) {
  std::erase_if(tensors, [](const Tensor& tensor) { return !tensor.defined(); });
  return tensors;
}

/// `places` with `values` for those of its tensors that are defined.
Tensors in_place_of(Tensors places, const Tensors& values) {
  std::size_t next = 0;
  for (Tensor& place : places) {
    if (place.defined()) {
      place = values[next++];
    }
  }
  return places;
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
      found = map(part(all, 0, saved.size()), in_place_of(derivatives, part(all, saved.size())));
      return only_defined(found);
    };
    const Tensors batches = map_batch(one_example, inputs, size);
    return in_place_of(std::move(found), batches);
  };
}

void custom_batch(Batch& rule) {
  const CustomCall& custom = as_custom(rule.call().primitive);
  const std::size_t saved_count = custom.saved_count;
  const std::size_t first = saved_count + rule.outputs().size();
  const auto has_batch =
      collect<std::vector<bool>>(0, saved_count, [&](std::size_t i) { return rule.batched(i); });
  const auto with_batch = [&](std::size_t i) { return rule.batched_input(i); };
  LinearMaps maps = custom.maps;
  maps.forward = batched_map(maps.forward, has_batch, rule.size());
  maps.reverse = batched_map(maps.reverse, has_batch, rule.size());
  const Tensors outputs =
      attach_rule(custom.name, std::move(maps),
                  collect(0, saved_count, [&](std::size_t i) { return rule.input(i); }),
                  collect(saved_count, first, with_batch),
                  collect(first, rule.call().inputs.size(), with_batch));
  std::ranges::copy(outputs, rule.outputs().begin());
}

constexpr Primitive kCustomCall{
    .name = {},
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          for (std::size_t i = 0; i < outputs.size(); ++i) {
            outputs[i] = backend::spec_of(call[as_custom(call.primitive).saved_count + i]);
          }
        },
    .definition =
        [](const Call& call, std::span<Tensor> outputs) {
          for (std::size_t i = 0; i < outputs.size(); ++i) {
            outputs[i] = call[as_custom(call.primitive).saved_count + i];
          }
        },
    .jvp = custom_forward,
    .vjp = custom_backward,
    .batch = custom_batch,
};

}  // namespace

constexpr TracerKind kLinearizing{
    .transform = kTransposing.transform, .has_real_value = false, .remedy = kTransposing.remedy};

bool is_being_transposed(const Tensor& tensor) {
  return tensor.defined() && is_tracer(tensor) &&
         (tracer_of(tensor).kind == &kTransposing || tracer_of(tensor).kind == &kLinearizing ||
          is_being_transposed(tracer_of(tensor).value));
}

std::optional<std::size_t> first_custom_result(const Primitive& primitive) {
  if (primitive.jvp != custom_forward) {
    return {};
  }
  return as_custom(primitive).saved_count;
}

std::optional<std::size_t> first_exact_result(const Primitive& primitive) {
  const std::optional<std::size_t> first = first_custom_result(primitive);
  return first && as_custom(primitive).maps.exact ? first : std::nullopt;
}

Tensors attach_rule(std::string_view op, LinearMaps maps, const Tensors& saved,
                    const Tensors& results, const Tensors& arguments) {
  const auto custom =
      std::make_shared<CustomCall>(CustomCall{kCustomCall, std::move(maps), saved.size()});
  custom->name = op;
  custom->selects = custom->maps.selects;
  custom->reverse_has_effects = custom->maps.reverse_has_effects;
  custom->residuals =
      always({.inputs = saved.size() < 32 ? ~(kAllValues << saved.size()) : kAllValues});
  std::vector<Input> inputs(saved.begin(), saved.end());
  inputs.insert(inputs.end(), results.begin(), results.end());
  inputs.insert(inputs.end(), arguments.begin(), arguments.end());
  Tensors outputs(results.size());
  if (!outputs.empty()) {
    dispatch({*custom, inputs, CustomAttributes{custom}}, outputs);
  }
  return outputs;
}

}  // namespace tendril::detail
