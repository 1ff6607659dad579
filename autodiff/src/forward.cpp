#include "forward.hpp"

#include <absl/container/inlined_vector.h>

#include <tendril/transforms/jvp.hpp>

#include "differentiator.hpp"
#include "flat_call.hpp"
#include "unwrapped.hpp"

namespace tendril::detail {
namespace {

using backend::Call;
using backend::Input;

constexpr TracerKind kJvp{.transform = "jvp", .has_real_value = true};

/// The interpreter of forward mode. A tracer's index is the number of fences around its making.
class Pusher final : public Differentiator {
 public:
  Pusher() : Differentiator(kJvp) {}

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
};

}  // namespace

Duals push_forward(LeafFunction function, const Duals& primals) {
  Pusher pusher;
  Tensors traced(primals.values.size());
  for (std::size_t i = 0; i < traced.size(); ++i) {
    traced[i] = pusher.trace(primals.values[i], primals.tangents[i]);
  }
  const ChainScope scope(&pusher);
  Duals results{.values = function(traced), .tangents = {}};
  for (Tensor& value : results.values) {
    const TracerHeader* tracer = own_tracer(pusher, value);
    results.tangents.push_back(tracer != nullptr ? tracer->tangent : Tensor());
    if (tracer != nullptr) {
      value = tracer->value;
    }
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
