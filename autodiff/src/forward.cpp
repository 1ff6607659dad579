#include "forward.hpp"

#include <algorithm>
#include <optional>

#include <absl/container/inlined_vector.h>

#include <tendril/transforms/jvp.hpp>

#include "core/unwrapped.hpp"
#include "differentiator.hpp"
#include "flat_call.hpp"
#include "ops/structural_zeros.hpp"

namespace tendril::detail {
namespace {

using backend::Call;
using backend::Input;

constexpr TracerKind kJvp{.transform = "jvp", .has_real_value = true};

/// The interpreter of forward mode. A tracer's index is the number of fences around its making.
class Pusher final : public Differentiator {
 public:
  /// `tracker` may be null. It is in the chain only for the rules that have a use for it.
  explicit Pusher(ZeroTracker* tracker) : Differentiator(kJvp), tracker_(tracker) {}

  /// Whether some rule has left elements out.
  bool has_selected() const { return has_selected_; }

  bool runs_rules_later() const override { return false; }

  std::int32_t fresh_index() const override { return marks().next + 1; }

  /// A value whose tangent is zero needs no tracer.
  Tensor trace(Tensor value, Tensor tangent) const {
    if (!tangent.defined() || !is_floating(value.dtype())) {
      return value;
    }
    return make_tracer(*this, std::move(value), marks().next, std::move(tangent));
  }

  void process(const Call& call, std::span<Tensor> outputs) override {
    if (pass_constant(call, outputs)) {
      return;
    }
    if (call.primitive.jvp == nullptr) {
      expand_definition(*this, "forward", call, outputs);
      return;
    }
    const Tensor zero;
    absl::InlinedVector<Input, 4> tangents;
    for (const Input& input : call.inputs) {
      const TracerHeader* tracer = own_tracer(*this, *input);
      tangents.emplace_back(tracer != nullptr ? tracer->tangent : zero);
    }
    const Unwrapped unwrapped(*this, call, false);
    const Call inner = unwrapped.call();
    backend::dispatch(inner, outputs);
    absl::InlinedVector<Tensor, 2> output_tangents(outputs.size());
    backend::Forward rule(inner, tangents, outputs, output_tangents);
    has_selected_ |= call.primitive.selects;
    const auto is_sparse = [&](const Input& tangent) {
      return tangent->defined() && own_tracer(*tracker_, *tangent) != nullptr;
    };
    const bool tracks =
        tracker_ != nullptr && (call.primitive.selects || std::ranges::any_of(tangents, is_sparse));
    const ChainScope scope(tracks ? tracker_ : parent());
    call.primitive.jvp(rule);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      check_tangent(call, outputs[i], output_tangents[i]);
      outputs[i] = trace(std::move(outputs[i]), std::move(output_tangents[i]));
    }
  }

 private:
  static void check_tangent(const Call& call, const Tensor& output, const Tensor& tangent) {
    if (tangent.defined() && (tangent.dtype() != output.dtype() ||
                              !same_sizes(backend::sizes(tangent), backend::sizes(output)))) {
      fail<TransformError>(call.primitive.name, ": the forward rule gave ", tangent.dtype(), " ",
                           tangent.shape(), " for an output that is ", output.dtype(), " ",
                           output.shape());
    }
  }

  ZeroTracker* tracker_;
  bool has_selected_ = false;
};

}  // namespace

Duals push_forward(LeafFunction function, const Duals& primals, Seeds seeds) {
  // The function runs only once, so outside jit there is no second pass to fall back on.
  const bool optimistic = OutlookScope::is_optimistic();
  std::optional<ZeroTracker> tracker;
  if (!optimistic && !is_tracking_zeros()) {
    tracker.emplace(may_differentiate());
  }
  Pusher pusher(tracker ? &*tracker : nullptr);
  Tensors traced(primals.values.size());
  for (std::size_t i = 0; i < traced.size(); ++i) {
    const ChainScope scope(tracker ? &*tracker : pusher.parent());
    const Tensor& seed = primals.tangents[i];
    traced[i] =
        pusher.trace(primals.values[i],
                     seeds == Seeds::unit && seed.defined() ? with_structural_zeros(seed) : seed);
  }
  Duals results;
  {
    const ChainScope scope(&pusher);
    results.values = function(traced);
  }
  for (Tensor& value : results.values) {
    const TracerHeader* tracer = own_tracer(pusher, value);
    const Tensor tangent = tracer != nullptr ? tracer->tangent : Tensor();
    results.tangents.push_back(tracker ? tracker->value_of(tangent) : tangent);
    if (tracer != nullptr) {
      value = tracer->value;
    }
  }
  if ((optimistic || tracker) && (pusher.has_selected() || seeds == Seeds::unit)) {
    results.tangents =
        finished(optimistic ? Outlook::optimistic : Outlook::careful, std::move(results.tangents));
  }
  return results;
}

Derivative directional_derivative(std::string_view op, FlatFunction function, const Forest& primals,
                                  const Forest& tangents) {
  require_floating_leaf(op, primals);
  Duals inputs{.values = settled_leaves(op, primals), .tangents = {}};
  inputs.tangents = matching_leaves(op, "the tangent", tangents, primals, specs_of(inputs.values));
  Derivative found;
  const FlatCall call(op, function, primals, found.results);
  Duals results = push_forward(call, inputs);
  found.tangents = with_zeros(std::move(results.tangents), specs_of(results.values));
  found.results.leaves = std::move(results.values);
  call.commit();
  return found;
}

}  // namespace tendril::detail
