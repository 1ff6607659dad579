// Reverse mode on forests: gradients and pullbacks.

#include <tendril/transforms/grad.hpp>
#include <tendril/transforms/vjp.hpp>

#include "core/fail.hpp"
#include "core/numbers.hpp"
#include "tape.hpp"

namespace tendril::detail {
namespace {

constexpr TracerKind kGrad{.transform = "grad", .has_real_value = true};
constexpr TracerKind kVjp{.transform = "vjp", .has_real_value = true};

}  // namespace

Gradient gradient(std::string_view op, FlatFunction function, const Forest& primals) {
  require_floating_leaf(op, primals);
  Gradient found;
  Tape tape;
  Tensors results =
      tape.record(kGrad, FlatCall(op, function, found.results), settled_leaves(op, primals));
  const Tensor& loss = results[0];
  if (loss.ndim() != 0 || !is_floating(loss.dtype())) {
    fail<TransformError>(op, ": the loss must be a floating scalar, not ", loss.dtype(),
                         " of shape ", loss.shape(),
                         loss.ndim() != 0 ? "; reduce it with sum or mean, or use vjp or jacrev"
                                          : "; integers and bools have no derivative");
  }
  Tensors seeds(1);
  seeds[0] = boxed(op, 1, loss.dtype(), loss.device());
  found.gradients = std::move(tape).pull(std::move(seeds));
  for (std::size_t i = 0; i < found.gradients.size(); ++i) {
    if (!found.gradients[i].defined()) {
      found.gradients[i] = zeros_like(primals.leaves[i]);
    }
  }
  found.results.leaves = std::move(results);
  return found;
}

struct FlatPullback::State {
  Forest primals;
  Specs primal_specs;
  Forest results;
  Specs result_specs;
  Tape tape;
};

FlatPullback::FlatPullback(FlatFunction function, const Forest& primals, Tensors& results) {
  constexpr std::string_view kOp = kVjp.transform;
  require_floating_leaf(kOp, primals);
  const auto state = std::make_shared<State>();
  results = state->tape.record(kVjp, FlatCall(kOp, function, state->results),
                               settled_leaves(kOp, primals));
  state->primals = without_leaves(primals);
  state->primal_specs = specs_of(primals.leaves);
  state->result_specs = specs_of(results);
  state_ = state;
}

const Forest& FlatPullback::primals() const { return state_->primals; }

const Forest& FlatPullback::results() const { return state_->results; }

Tensors FlatPullback::operator()(const Forest& cotangents) const {
  Tensors seeds = matching_leaves(kVjp.transform, "the cotangent", cotangents, state_->results,
                                  state_->result_specs);
  return with_zeros(state_->tape.pull(std::move(seeds)), state_->primal_specs);
}

}  // namespace tendril::detail
