#include "interpreters/differentiator.hpp"

#include <algorithm>

#include <tendril/transforms/grad.hpp>
#include <tendril/transforms/queries.hpp>

#include "core/unwrapped.hpp"
#include "interpreters/recorder.hpp"
#include "lowering/graph.hpp"
#include "lowering/step.hpp"
#include "ops/family.hpp"
#include "program/replay.hpp"

namespace tendril::detail {
namespace {

constexpr std::uint64_t kEveryLevel = ~std::uint64_t{0};

struct GateAttributes {
  /// The level for which the result is a constant. For the others the gate is the identity.
  std::uint64_t constant_for = 0;
  std::string_view op{};
  bool operator==(const GateAttributes&) const = default;
};

Tensor pass_through(const Call& call) { return call[0]; }

constexpr Primitive kStopGradient{
    .name = "stop_gradient",
    .infer = infer_like_input,
    .shortcut = pass_through,
    .batch = backend::broadcasting_batch,
    .piecewise_constant = true,
    .kind = PrimitiveKind::identity,
};

/// The way through a fence, in or out.
constexpr Primitive kGate{
    .name = "gate",
    .infer = infer_like_input,
    .shortcut = pass_through,
    // Outer levels may trace the tangent, so it goes through the gate too.
    .jvp = backend::linear_jvp,
    .vjp = [](Backward& rule) { rule.add_cotangent(0, std::move(rule.cotangent())); },
    .batch = backend::broadcasting_batch,
    .kind = PrimitiveKind::identity,
};

constexpr Primitive kCaptured{
    .name = "captured",
    .infer = infer_like_input,
    .shortcut = pass_through,
    .batch = backend::broadcasting_batch,
    .kind = PrimitiveKind::identity,
};

struct QuestionAttributes {
  int order;
  bool operator==(const QuestionAttributes&) const = default;
};

/// `may_be_differentiated` in a recording. It is false, until `order` Differentiators have met it.
constexpr Primitive kQuestion{
    .name = "may_be_differentiated",
    .infer = [](const Call& call,
                std::span<Spec> outputs) { outputs[0] = {{}, bool_, call[0].device()}; },
    .definition =
        [](const Call& call, std::span<Tensor> outputs) {
          outputs[0] = tensor(false).to(call[0].device());
        },
    .batch = [](Batch& rule) { rule.set_shared_output(0, dispatch(rule.call())); },
    .piecewise_constant = true,
    .lower =
        [](const lowering::Step& step) {
          step.outputs[0] = step.graph.constant(tensor(false).to(step.graph.device()));
        },
};

template <std::derived_from<Interpreter> Level>
bool chain_has() {
  const Interpreter* level = thread_state().chain;
  while (level != nullptr && dynamic_cast<const Level*>(level) == nullptr) {
    level = level->parent();
  }
  return level != nullptr;
}

bool is_traced_by(const Interpreter& level, const Tensor& tensor) {
  return tensor.defined() && is_tracer(tensor) &&
         (tracer_of(tensor).tag == level.tag() || is_traced_by(level, tracer_of(tensor).value));
}

}  // namespace

const Primitive& captured_primitive() { return kCaptured; }

Tensor stop_leaf_gradient(const Tensor& leaf) { return dispatch(kStopGradient, {leaf}); }

bool Differentiator::check_and_pass(const Call& call, std::span<Tensor> outputs) const {
  if (bounds_.is_suspended) {
    dispatch(Unwrapped(*this, call, true).call(), outputs);
    return true;
  }
  if (&call.primitive == &kQuestion) {
    const int order = call.attributes.as<QuestionAttributes>().order;
    const Unwrapped inner(*this, call, true);
    outputs[0] = order > 1
                     ? dispatch({kQuestion, inner.call().inputs, QuestionAttributes{order - 1}})
                     : tensor(true).to(call[0].device());
    return true;
  }
  if (&call.primitive == &kCaptured) {
    throw_captured("a custom rule", kind());
  }
  if (!call.primitive.piecewise_constant) {
    const auto* gate = &call.primitive == &kGate ? &call.attributes.as<GateAttributes>() : nullptr;
    for (const Input& input : call.inputs) {
      const TracerHeader* tracer = own_tracer(*this, *input);
      if (tracer != nullptr && tracer->index < bounds_.lowest) {
        throw_captured(gate != nullptr ? gate->op : call.primitive.name, kind());
      }
    }
    if (gate == nullptr || (gate->constant_for != tag() && gate->constant_for != kEveryLevel)) {
      return false;
    }
  } else if (!kind().has_real_value) {
    fail<TransformError>(call.primitive.name, ": ", kind().transform,
                         " cannot follow an op that is not linear; ", kind().remedy);
  }
  dispatch(Unwrapped(*this, call, true).call(), outputs);
  return true;
}

Tensor ask_for_derivatives(const Tensors& leaves, int order) {
  for (Interpreter* level = thread_state().chain; level != nullptr && !leaves.empty();
       level = level->parent()) {
    const auto* differentiator = dynamic_cast<Differentiator*>(level);
    const bool records = dynamic_cast<Recorder*>(level) != nullptr;
    if (records && !level->kind().has_real_value) {
      return dispatch_all(kQuestion, leaves, QuestionAttributes{order}, 1)[0];
    }
    // A recording that has values keeps only the branch that is taken now.
    order -= differentiator != nullptr && !differentiator->bounds().is_suspended ? 1 : 0;
    if (records || order <= 0) {
      return tensor(true);
    }
  }
  return tensor(false);
}

bool may_differentiate() { return is_differentiating() || chain_has<Recorder>(); }

bool is_differentiating() { return chain_has<Differentiator>(); }

bool runs_rules_at_once() {
  for (Interpreter* level = thread_state().chain; level != nullptr; level = level->parent()) {
    const auto* differentiator = dynamic_cast<Differentiator*>(level);
    if (differentiator != nullptr ? differentiator->runs_rules_later()
                                  : dynamic_cast<Recorder*>(level) != nullptr) {
      return false;
    }
  }
  return dynamic_cast<Differentiator*>(thread_state().chain) != nullptr;
}

bool is_differentiated(const Tensor& tensor) {
  for (Interpreter* level = thread_state().chain; level != nullptr; level = level->parent()) {
    if (dynamic_cast<Differentiator*>(level) != nullptr && is_traced_by(*level, tensor)) {
      return true;
    }
  }
  return false;
}

Suspension::Suspension() {
  for (Interpreter* level = thread_state().chain; level != nullptr; level = level->parent()) {
    if (auto* differentiator = dynamic_cast<Differentiator*>(level)) {
      posts_.emplace_back(*differentiator);
      differentiator->bounds().is_suspended = true;
    }
  }
}

Post::~Post() {
  if (level_ != nullptr) {
    level_->bounds() = previous_;
  }
}

Fence::Fence(std::string_view op, const PooledVector<Tensor>& arguments, Inside inside) : op_(op) {
  Recorder* recorder = nullptr;
  GateAttributes gate{inside == Inside::constant ? kEveryLevel : 0, op};
  for (Interpreter* level = thread_state().chain; level != nullptr; level = level->parent()) {
    if (recorder == nullptr && level->sees_every_call()) {
      recorder = dynamic_cast<Recorder*>(level);
    }
    if (auto* differentiator = dynamic_cast<Differentiator*>(level)) {
      posts_.emplace_back(*differentiator);
      differentiator->bounds().next = differentiator->fresh_index();
      const auto is_traced = [&](const Tensor& argument) { return is_traced_by(*level, argument); };
      if (gate.constant_for == 0 && std::ranges::any_of(arguments, is_traced)) {
        gate.constant_for = level->tag();
      }
    }
  }
  const Value first_recorded = recorder != nullptr ? std::max(recorder->next_value(), 1) : 0;
  for (const Tensor& argument : arguments) {
    arguments_.push_back(is_tracer(argument) ? dispatch(kGate, {argument}, gate) : argument);
  }
  for (const Post& post : posts_) {
    post.level().bounds().lowest = post.level().bounds().next;
  }
  if (recorder != nullptr) {
    recorded_.emplace(recorder->fence(), first_recorded);
  }
}

Tensor Fence::let_out(const Tensor& result) const {
  return dispatch(kGate, {result}, GateAttributes{kEveryLevel, op_});
}

}  // namespace tendril::detail

bool tendril::is_readable(const Tensor& x) {
  return detail::is_concrete(detail::settled("is_readable", x));
}
