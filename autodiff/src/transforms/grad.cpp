// Reverse mode on flat trees: gradients and pullbacks.

#include <tendril/ops/manipulation.hpp>
#include <tendril/transforms/grad.hpp>
#include <tendril/transforms/vjp.hpp>

#include "base/fail.hpp"
#include "interpreters/tape.hpp"
#include "ops/operands.hpp"
#include "state/flat_call.hpp"

namespace tendril::detail {
namespace {

constexpr TracerKind kGrad{.transform = "grad", .has_real_value = true};
constexpr TracerKind kVjp{.transform = "vjp", .has_real_value = true};

}  // namespace

Gradient gradient(std::string_view op, FlatFunction function, const FlatTrees& primals) {
  require_floating_leaf(op, primals);
  Gradient found;
  Tape tape;
  // The backward pass may write too, or throw.
  Overlay whole;
  const FlatCall call(op, function, primals, found.results);
  Tensors results = tape.record(kGrad, call, settled_leaves(op, primals));
  call.commit();
  const Tensor& loss = results[0];
  if (loss.ndim() != 0 || !is_floating(loss.dtype())) {
    fail<TransformError>(op, ": the loss must be a floating scalar, not ", loss.dtype(),
                         " of shape ", loss.shape(),
                         loss.ndim() != 0 ? "; reduce it with sum or mean, or use vjp or jacrev"
                         : is_complex(loss.dtype()) ? "; take its real part or its abs, or use jvp"
                                                    : "; integers and bools have no derivative");
  }
  Tensors seeds(1);
  seeds[0] = boxed(op, 1, loss.dtype(), loss.device());
  found.gradients = std::move(tape).pull(std::move(seeds));
  for (std::size_t i = 0; i < found.gradients.size(); ++i) {
    if (!found.gradients[i].defined()) {
      // A view of one zero, since a frozen leaf may be large.
      const Tensor& primal = primals.leaves[i];
      found.gradients[i] =
          broadcast_to(boxed(op, 0, primal.dtype(), primal.device()), primal.shape());
    }
    if (primals.is_frozen(i)) {
      found.gradients[i] = with_frozen_mark(std::move(found.gradients[i]));
    }
  }
  found.results.leaves = std::move(results);
  whole.commit();
  return found;
}

struct FlatPullback::State {
  FlatTrees primals;
  Specs primal_specs;
  FlatTrees results;
  Specs result_specs;
  Tape tape;
};

FlatPullback::FlatPullback(FlatFunction function, const FlatTrees& primals, Tensors& results) {
  constexpr std::string_view kOp = kVjp.transform;
  require_floating_leaf(kOp, primals);
  const auto state = std::make_shared<State>();
  const FlatCall call(kOp, function, primals, state->results);
  results = state->tape.record(kVjp, call, settled_leaves(kOp, primals));
  call.commit();
  state->primals = without_leaves(primals);
  state->primal_specs = specs_of(primals.leaves);
  state->result_specs = specs_of(results);
  state_ = state;
}

const FlatTrees& FlatPullback::primals() const { return state_->primals; }

const FlatTrees& FlatPullback::results() const { return state_->results; }

Tensors FlatPullback::operator()(const FlatTrees& cotangents) const {
  Tensors seeds = matching_leaves(kVjp.transform, "the cotangent", cotangents, state_->results,
                                  state_->result_specs);
  Overlay whole;
  Tensors found = with_zeros(state_->tape.pull(std::move(seeds)), state_->primal_specs);
  whole.commit();
  return found;
}

}  // namespace tendril::detail
