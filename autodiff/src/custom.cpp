// A function with a custom rule runs behind a fence, where nothing follows its derivative. Its
// results then pass through a primitive that is the identity and has the user's rule as its own.

#include <algorithm>
#include <functional>

#include <tendril/transforms/custom.hpp>

#include "batching.hpp"
#include "differentiator.hpp"
#include "flat_call.hpp"
#include "identities.hpp"
#include "ops/family.hpp"
#include "tape.hpp"

namespace tendril::detail {
namespace {

constexpr std::string_view kCustomVjp = "custom_vjp";
constexpr std::string_view kCustomJvp = "custom_jvp";

/// Its tracers hold zeros that stand for every derivative, so no result may depend on their values.
constexpr TracerKind kTransposing{
    .transform = "the transpose of a custom rule",
    .has_real_value = false,
    .remedy =
        "a rule that reads or compares its derivatives serves one mode alone: reverse for "
        "custom_vjp, forward for custom_jvp",
};

bool is_being_transposed(const Tensor& tensor) {
  return tensor.defined() && is_tracer(tensor) &&
         (tracer_of(tensor).kind == &kTransposing || is_being_transposed(tracer_of(tensor).value));
}

/// Given the saved values, it is linear in its second argument. No tensor in or out is undefined.
using LinearMap = std::function<Tensors(const Tensors& saved, const Tensors& derivatives)>;

/// The primitive of one call. Its inputs are the saved values, the results and the arguments.
struct CustomCall : Primitive {
  /// From cotangents of the results to those of the arguments for custom_vjp, and from tangents of
  /// the arguments to those of the results for custom_jvp.
  LinearMap map;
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

Tensors attach_rule(std::string_view op, LinearMap map, const Tensors& saved,
                    const Tensors& results, const Tensors& arguments);

template <std::invocable<std::size_t> Get>
auto collect(std::size_t begin, std::size_t end, const Get& get) {
  std::vector<std::remove_cvref_t<decltype(get(0))>> values;
  for (std::size_t i = begin; i < end; ++i) {
    values.push_back(get(i));
  }
  return values;
}

/// The rule's map, or its transpose if the rule is for the other mode. The results have `specs`.
Tensors apply_map(const CustomCall& custom, std::string_view mode, const Tensors& saved,
                  const Tensors& derivatives, const Specs& specs) {
  if (custom.name == mode) {
    return custom.map(saved, derivatives);
  }
  // The pullback of a linear map is its transpose, wherever it is taken.
  Tape tape;
  tape.record(
      kTransposing, [&](const Tensors& probes) { return custom.map(saved, probes); },
      with_zeros(Tensors(specs.size()), specs));
  return std::move(tape).pull(derivatives);
}

void custom_forward(Forward& rule) {
  const CustomCall& custom = as_custom(rule.call().primitive);
  const std::size_t count = rule.output_count();
  const Tensors tangents =
      collect(custom.saved_count + count, rule.call().inputs.size(), [&](std::size_t i) {
        return rule.tangent(i).defined() ? rule.tangent(i) : zeros_like(rule.input(i));
      });
  const Tensors found = apply_map(
      custom, kCustomJvp,
      collect(0, custom.saved_count, [&](std::size_t i) { return rule.input(i); }), tangents,
      collect(0, count, [&](std::size_t i) { return backend::spec_of(rule.output(i)); }));
  for (std::size_t i = 0; i < count; ++i) {
    rule.set_tangent(i, found[i]);
  }
}

void custom_backward(Backward& rule) {
  const CustomCall& custom = as_custom(rule.primitive());
  const std::size_t first = custom.saved_count + rule.output_count();
  const Tensors cotangents = collect(0, rule.output_count(), [&](std::size_t i) {
    return rule.cotangent(i).defined() ? rule.cotangent(i) : backend::zeros(rule.output_spec(i));
  });
  const Tensors found = apply_map(
      custom, kCustomVjp,
      collect(0, custom.saved_count, [&](std::size_t i) { return rule.input(i); }), cotangents,
      collect(first, rule.input_count(), [&](std::size_t i) { return rule.input_spec(i); }));
  for (std::size_t i = 0; i < found.size(); ++i) {
    rule.add_cotangent(first + i, found[i]);
  }
}

void custom_batch(Batch& rule) {
  const std::shared_ptr<const CustomCall> custom =
      rule.call().attributes.as<CustomAttributes>().call;
  const std::size_t saved_count = custom->saved_count;
  const std::size_t first = saved_count + rule.outputs().size();
  const LinearMap map = [custom, size = rule.size(),
                         has_batch = collect(0, saved_count, [&](std::size_t i) {
                           return rule.batched(i);
                         })](const Tensors& saved, const Tensors& derivatives) {
    Batched inputs{saved, has_batch};
    inputs.values.insert(inputs.values.end(), derivatives.begin(), derivatives.end());
    inputs.has_batch.resize(inputs.values.size(), true);
    const auto one_example = [&](const Tensors& all) {
      const auto split = all.begin() + std::ssize(saved);
      return custom->map({all.begin(), split}, {split, all.end()});
    };
    return map_batch(one_example, inputs, size);
  };
  const auto with_batch = [&](std::size_t i) { return rule.batched_input(i); };
  const Tensors outputs = attach_rule(
      custom->name, map, collect(0, saved_count, [&](std::size_t i) { return rule.input(i); }),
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

Tensors attach_rule(std::string_view op, LinearMap map, const Tensors& saved,
                    const Tensors& results, const Tensors& arguments) {
  const auto custom =
      std::make_shared<CustomCall>(CustomCall{kCustomCall, std::move(map), saved.size()});
  custom->name = op;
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

/// The user's rule as a map that checks what it returns against the trees `wanted`.
LinearMap checked_map(std::string_view op, std::string_view noun,
                      std::shared_ptr<const FlatRule> rule, const Forest& saved,
                      const Forest& given, const Forest& wanted) {
  return
      [op, noun, rule = std::move(rule), saved = without_leaves(saved),
       given = without_leaves(given), wanted = without_leaves(wanted),
       specs = specs_of(wanted.leaves)](const Tensors& saved_leaves, const Tensors& derivatives) {
        const Forest found = rule->apply(saved, saved_leaves, given, derivatives);
        return with_zeros(matching_leaves(op, noun, found, wanted, specs), specs);
      };
}

/// The function's results. Those of the first tree, and what it writes, are constants to every
/// derivative.
Forest run_fenced(std::string_view op, FlatFunction function, const Forest& arguments,
                  const Tensors& leaves, Fence::Inside inside) {
  Forest results;
  const FlatCall call(op, function, arguments, results);
  const Fence fence(op, leaves, inside);
  results.leaves = call(fence.arguments());
  for (Tensor& result : std::span(results.leaves).first(results.trees[0].structure.size())) {
    result = fence.let_out(result);
  }
  CellValues writes = call.writes();
  for (CellValue& each : writes) {
    each.value = fence.let_out(each.value);
  }
  commit(writes);
  return results;
}

/// Removes the second of two trees, and returns it as a forest of its own.
Forest split_off_second(Forest& pair) {
  const auto first_leaf =
      pair.leaves.begin() + static_cast<std::ptrdiff_t>(pair.trees[1].first_leaf);
  Forest second;
  second.append(std::move(pair.trees[1].structure), {first_leaf, pair.leaves.end()},
                Forest::kResult);
  const auto first_slot =
      std::ranges::lower_bound(pair.variables, pair.trees[1].first_leaf, {}, &Forest::Slot::leaf);
  for (const Forest::Slot& slot : std::span(first_slot, pair.variables.end())) {
    const std::size_t leaf = slot.leaf - pair.trees[1].first_leaf;
    second.variables.push_back({leaf, leaf, slot.cell, true});
  }
  pair.variables.erase(first_slot, pair.variables.end());
  pair.leaves.erase(first_leaf, pair.leaves.end());
  pair.trees.pop_back();
  return second;
}

}  // namespace

std::optional<std::size_t> first_custom_result(const Primitive& primitive) {
  if (primitive.jvp != custom_forward) {
    return {};
  }
  return as_custom(primitive).saved_count;
}

Forest call_with_vjp(FlatFunction forward, const Forest& arguments,
                     std::shared_ptr<const FlatRule> backward) {
  const Tensors leaves = settled_leaves(kCustomVjp, arguments);
  if (!may_differentiate()) {
    return call_plainly(kCustomVjp, forward, arguments);
  }
  Forest results = run_fenced(kCustomVjp, forward, arguments, leaves, Fence::Inside::saves_values);
  const Forest saved = split_off_second(results);
  LinearMap map = checked_map(kCustomVjp, "the rule's cotangent", std::move(backward), saved,
                              results, arguments);
  results.leaves = attach_rule(kCustomVjp, std::move(map), saved.leaves, results.leaves, leaves);
  return results;
}

Forest call_with_jvp(FlatFunction function, const Forest& arguments,
                     std::shared_ptr<const FlatRule> rule) {
  const Tensors leaves = settled_leaves(kCustomJvp, arguments);
  // A function that a rule applies to a tangent is linear, and is transposed as it stands. Going
  // through its own rule would never end if that is the rule that calls it.
  if (!may_differentiate() || std::ranges::any_of(leaves, is_being_transposed)) {
    return call_plainly(kCustomJvp, function, arguments);
  }
  Forest results = run_fenced(kCustomJvp, function, arguments, leaves, Fence::Inside::constant);
  LinearMap map =
      checked_map(kCustomJvp, "the rule's tangent", std::move(rule), arguments, arguments, results);
  results.leaves = attach_rule(kCustomJvp, std::move(map), leaves, results.leaves, leaves);
  return results;
}

}  // namespace tendril::detail
