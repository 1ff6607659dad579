// Forward mode on flat trees: directional derivatives and pushforwards.

#include <tendril/transforms/jvp.hpp>

#include "control/call.hpp"
#include "interpreters/forward.hpp"
#include "interpreters/recorder.hpp"
#include "state/flat_call.hpp"

namespace tendril::detail {
namespace {

constexpr TracerKind kLinearize{
    .transform = "linearize",
    .has_real_value = false,
    .remedy = "a custom rule must be linear in its tangents, and may not read them",
    .is_probe = true,
};

}  // namespace

Derivative directional_derivative(std::string_view op, FlatFunction function,
                                  const FlatTrees& primals, const FlatTrees& tangents) {
  require_floating_leaf(op, primals);
  Duals inputs{.values = settled_leaves(op, primals), .tangents = {}};
  inputs.tangents = matching_leaves(op, "the tangent", tangents, primals, specs_of(inputs.values));
  Derivative found;
  const FlatCall call(op, function, primals, found.results);
  Duals results = push_forward(call, std::move(inputs));
  found.tangents = with_zeros(std::move(results.tangents), specs_of(results.values));
  found.results.leaves = std::move(results.values);
  call.commit();
  return found;
}

struct FlatPushforward::State {
  FlatTrees primals;
  Specs primal_specs;
  FlatTrees results;
  /// From the tangents of the floating primals, and then the captures, to those of the results.
  ProgramPointer program;
  Tensors captures;
};

// The function runs on its real arguments, with tangents that have no values. All that touches
// those is recorded, and all the rest becomes the constants of that recording.
FlatPushforward::FlatPushforward(FlatFunction function, const FlatTrees& primals,
                                 Tensors& results) {
  constexpr std::string_view kOp = kLinearize.transform;
  require_floating_leaf(kOp, primals);
  const auto state = std::make_shared<State>();
  const FlatCall call(kOp, function, primals, state->results);
  const Tensors values = settled_leaves(kOp, primals);
  Marks is_varied;
  for (const Tensor& value : values) {
    is_varied.push_back(has_derivative(value.dtype()));
  }
  {
    Recorder recorder(kLinearize, Recorder::Calls::dependent);
    const Tensors probes =
        ListReader(recorder.add_arguments(specs_of(picked(values, is_varied)))).next(is_varied);
    const ChainScope scope(&recorder);
    Duals found = push_forward(call, {values, probes});
    results = std::move(found.values);
    auto [program, captures] =
        recorder.finish(with_zeros(std::move(found.tangents), specs_of(results)));
    state->program = shared(std::move(program));
    state->captures = std::move(captures);
  }
  call.commit();
  state->primals = without_leaves(primals);
  state->primal_specs = specs_of(values);
  state_ = state;
}

const FlatTrees& FlatPushforward::results() const { return state_->results; }

Tensors FlatPushforward::operator()(const FlatTrees& tangents) const {
  Tensors given = matching_leaves(kLinearize.transform, "the tangent", tangents, state_->primals,
                                  state_->primal_specs);
  return call_program(state_->program,
                      joined_lists(only_defined(std::move(given)), state_->captures));
}

}  // namespace tendril::detail
