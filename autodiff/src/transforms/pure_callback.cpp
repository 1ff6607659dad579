#include <algorithm>

#include <tendril/transforms/pure_callback.hpp>

#include "control/loop.hpp"
#include "control/rules.hpp"
#include "transforms/agreement.hpp"

namespace tendril::detail {
namespace {

constexpr std::string_view kOp = "pure_callback";

struct Callback {
  static std::string to_string() { return "a function"; }

  HostFunction function;
  /// The next two have no leaves.
  FlatTrees arguments;
  FlatTrees like;
  Specs result_specs;
  ArgumentScope::Kept kept;
};

void run_callback(const Call& call, std::span<Tensor> outputs) {
  const Callback& callback = *shared_in<Callback>(call.attributes);
  const ChainScope untraced(nullptr);
  const ScopedValue committed(thread_state().overlay, nullptr);
  const FlatTrees results = callback.function(callback.arguments, take_inputs(call));
  Tensors leaves = settled_leaves(kOp, results);
  require_alike(kOp, {results, 0, specs_of(leaves), "the function's result"},
                {callback.like, 0, callback.result_specs, "the tree that it should be like"});
  std::ranges::move(leaves, outputs.begin());
}

template <class Rule>
[[noreturn]] void refuse_derivative(Rule& /*rule*/) {
  fail<TransformError>(kOp,
                       ": it has no derivative; give it one with custom_jvp or custom_vjp, or "
                       "pass its arguments through stop_gradient");
}

void call_for_each_example(Batch& rule) {
  const Call& call = rule.call();
  const Batched inputs = batched_inputs(rule);
  const auto step = [&](Tensors slices) {
    return dispatch_all(
        call.primitive,
        overlaid(inputs.values, ListReader(std::move(slices)).next(inputs.has_batch)),
        call.attributes, rule.outputs().size());
  };
  std::ranges::move(
      record_loop(step, {}, picked(inputs.values, inputs.has_batch), StepOrder{rule.size(), false}),
      rule.outputs().begin());
}

constexpr Primitive kCallback{
    .name = kOp,
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          std::ranges::copy(shared_in<Callback>(call.attributes)->result_specs, outputs.begin());
        },
    .definition = run_callback,
    .jvp = refuse_derivative<Forward>,
    .vjp = refuse_derivative<Backward>,
    .batch = call_for_each_example,
    .runs_user_code = true,
};

}  // namespace

Tensors call_host(HostFunction function, const FlatTrees& like, const FlatTrees& arguments) {
  const Specs specs = declared_specs(kOp, like);
  Callback callback{std::move(function), without_leaves(arguments), without_leaves(like), specs,
                    ArgumentScope::keep_all()};
  return dispatch_all(kCallback, settled_leaves(kOp, arguments), sharing(std::move(callback)),
                      specs.size());
}

}  // namespace tendril::detail
