#include <absl/container/inlined_vector.h>

#include <tendril/backend/interpreter.hpp>

#include "core/evaluate.hpp"
#include "core/tracer.hpp"

namespace tendril::backend {
namespace {

using detail::Interpreter;

void process(Interpreter& level, const Call& call, std::span<Tensor> outputs) {
  const detail::ChainScope parent(level.parent());
  level.process(call, outputs);
}

/// Settles the inputs, then skips the interpreters that have no part in the call.
[[gnu::noinline]] void dispatch_down_chain(const Call& call, std::span<Tensor> outputs) {
  absl::InlinedVector<Input, 4> inputs(call.inputs.begin(), call.inputs.end());
  std::uint64_t innermost = 0;
  for (Input& input : inputs) {
    const Tensor& value = detail::settled(call.primitive.name, *input);
    if (&value != &*input) {
      input = value;
    }
    if (detail::is_tracer(value)) {
      // Tags grow with time, so an inner interpreter's is above its parent's.
      innermost = std::max(innermost, detail::tracer_of(value).tag);
    }
  }
  const Call settled{call.primitive, inputs, call.attributes};
  for (Interpreter* level = detail::thread_state().chain; level != nullptr;
       level = level->parent()) {
    if (level->tag() == innermost || level->sees_every_call()) {
      process(*level, settled, outputs);
      return;
    }
  }
  detail::evaluate(settled, outputs);
}

}  // namespace

void dispatch(const Call& call, std::span<Tensor> outputs) {
  Interpreter* const head = detail::thread_state().chain;
  bool traced = false;
  for (const Input& input : call.inputs) {
    if (detail::checked(call.primitive.name, *input).has(detail::Header::kTracer)) {
      if (head == nullptr || detail::tracer_of(*input).tag != head->tag()) {
        dispatch_down_chain(call, outputs);
        return;
      }
      traced = true;
    }
  }
  if (head == nullptr || (!traced && head->parent() == nullptr && !head->sees_every_call())) {
    detail::evaluate(call, outputs);
  } else if (traced) {
    process(*head, call, outputs);
  } else {
    dispatch_down_chain(call, outputs);
  }
}

}  // namespace tendril::backend
