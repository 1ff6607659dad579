#include "interpreters/forward.hpp"

#include <algorithm>
#include <optional>

#include <absl/container/inlined_vector.h>

#include "core/unwrapped.hpp"
#include "interpreters/differentiator.hpp"
#include "ops/structural_zeros.hpp"
#include "program/composite.hpp"

namespace tendril::detail {
namespace {

using backend::Call;
using backend::Input;

constexpr TracerKind kJvp{.transform = "jvp", .has_real_value = true};

/// The interpreter of forward mode. A tracer's index is the number of fences around its making.
class ForwardInterpreter final : public Differentiator {
 public:
  /// `tracker` may be null. It is in the chain only for the rules that have a use for it.
  explicit ForwardInterpreter(ZeroTracker* tracker) : Differentiator(kJvp), tracker_(tracker) {}

  /// Whether some rule has left elements out.
  bool has_selected() const { return has_selected_; }

  bool runs_rules_later() const override { return false; }

  std::int32_t fresh_index() const override { return bounds().next + 1; }

  /// A value whose tangent is zero needs no tracer.
  Tensor trace(Tensor value, Tensor tangent) const {
    if (!tangent.defined() || !has_derivative(value.dtype())) {
      return value;
    }
    return make_tracer(*this, std::move(value), bounds().next, std::move(tangent));
  }

  void process(const Call& call, std::span<Tensor> outputs) override {
    if (pass_constant(call, outputs)) {
      return;
    }
    const backend::Primitive& primitive = call.primitive;
    absl::InlinedVector<Tensor, 2> tangents(outputs.size());
    if ((primitive.jvp == nullptr && primitive.jvp_with_outputs == nullptr) ||
        !run_rule(call, outputs, tangents)) {
      expand_definition(*this, "forward", call, outputs);
      return;
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      check_tangent(call, outputs[i], tangents[i]);
      outputs[i] = trace(std::move(outputs[i]), std::move(tangents[i]));
    }
  }

 private:
  /// False if the rule leaves the call to its definition.
  bool run_rule(const Call& call, std::span<Tensor> outputs, std::span<Tensor> output_tangents) {
    const backend::Primitive& primitive = call.primitive;
    const Tensor zero;
    absl::InlinedVector<Input, 4> tangents;
    for (const Input& input : call.inputs) {
      const TracerHeader* tracer = own_tracer(*this, *input);
      tangents.emplace_back(tracer != nullptr ? tracer->tangent : zero);
    }
    const Unwrapped unwrapped(*this, call, false);
    const Call inner = unwrapped.call();
    if (primitive.jvp != nullptr) {
      backend::dispatch(inner, outputs);
    }
    const bool selects = primitive.composite == nullptr
                             ? primitive.selects
                             : traits_of(primitive, call.attributes).selects;
    has_selected_ |= selects;
    const auto is_sparse = [&](const Input& tangent) {
      return tangent->defined() && own_tracer(*tracker_, *tangent) != nullptr;
    };
    const bool tracks =
        tracker_ != nullptr && (selects || std::ranges::any_of(tangents, is_sparse));
    const ChainScope scope(tracks ? tracker_ : parent());
    backend::Forward rule(inner, tangents, outputs, output_tangents);
    if (primitive.jvp != nullptr) {
      primitive.jvp(rule);
      return true;
    }
    if (!primitive.jvp_with_outputs(rule)) {
      return false;
    }
    for (Tensor& output : outputs) {
      output = tracks ? tracker_->value_of(output) : output;
    }
    return true;
  }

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

/// Its tangents may be tracers of the interpreter's tracker.
Duals run_under(ForwardInterpreter& interpreter, LeafFunction function, const Duals& primals) {
  Tensors traced(primals.values.size());
  for (std::size_t i = 0; i < traced.size(); ++i) {
    traced[i] = interpreter.trace(primals.values[i], primals.tangents[i]);
  }
  const ChainScope scope(&interpreter);
  Duals results{function(std::move(traced)), {}};
  for (Tensor& value : results.values) {
    const TracerHeader* tracer = own_tracer(interpreter, value);
    results.tangents.push_back(tracer != nullptr ? tracer->tangent : Tensor());
    if (tracer != nullptr) {
      value = tracer->value;
    }
  }
  return results;
}

}  // namespace

Duals push_within_rule(LeafFunction function, const Duals& primals) {
  ForwardInterpreter interpreter(nullptr);
  return run_under(interpreter, function, primals);
}

Duals push_forward(LeafFunction function, Duals primals, Seeds seeds) {
  // The function runs only once, so outside jit there is no second pass to fall back on.
  const bool optimistic = OutlookScope::is_optimistic();
  std::optional<ZeroTracker> tracker;
  if (!optimistic && !is_tracking_zeros()) {
    tracker.emplace(may_differentiate());
  }
  ForwardInterpreter interpreter(tracker ? &*tracker : nullptr);
  for (Tensor& seed : primals.tangents) {
    if (seeds == Seeds::unit && seed.defined()) {
      const ChainScope scope(tracker ? &*tracker : interpreter.parent());
      seed = unit_seed(seed);
    }
  }
  Duals results = run_under(interpreter, function, primals);
  for (Tensor& tangent : results.tangents) {
    tangent = tracker ? tracker->value_of(tangent) : tangent;
  }
  if ((optimistic || tracker) && (interpreter.has_selected() || seeds == Seeds::unit)) {
    results.tangents =
        finished(optimistic ? Outlook::optimistic : Outlook::careful, std::move(results.tangents));
  }
  return results;
}

bool is_probe(const Tensor& tensor) {
  return tensor.defined() && is_tracer(tensor) &&
         (tracer_of(tensor).kind->is_probe || is_probe(tracer_of(tensor).value));
}

bool has_probe(const backend::Forward& rule) {
  for (std::size_t i = 0; i < rule.call().inputs.size(); ++i) {
    if (is_probe(rule.tangent(i))) {
      return true;
    }
  }
  return false;
}

}  // namespace tendril::detail
