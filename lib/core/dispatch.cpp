#include <absl/container/inlined_vector.h>

#include <tendril/backend/interpreter.hpp>
#include <tendril/backend/rules.hpp>
#include <tendril/ops/complex.hpp>
#include <tendril/ops/elementwise.hpp>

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

/// Whether it only stands for other calls, or passes its inputs on without reading them.
bool ignores_elements(const Primitive& primitive) {
  using enum detail::PrimitiveKind;
  const detail::PrimitiveKind kind = primitive.kind;
  return (primitive.kernel == nullptr && primitive.shortcut == nullptr) || kind == view ||
         kind == pairing || kind == broadcast || kind == identity || kind == marker ||
         kind == barrier;
}

/// See Note [Complex numbers].
[[gnu::noinline]] void dispatch_by_parts(const Call& call, std::span<Tensor> outputs) {
  if (call.primitive.jvp != linear_jvp || outputs.size() != 1) {
    detail::throw_complex(call.primitive.name);
  }
  const auto on_part = [&](Tensor (*part)(Operand)) {
    absl::InlinedVector<Tensor, 4> parts;
    for (const Input& input : call.inputs) {
      parts.push_back(is_complex(input->dtype()) ? part(*input) : *input);
    }
    const absl::InlinedVector<Input, 4> inputs(parts.begin(), parts.end());
    return dispatch({call.primitive, inputs, call.attributes});
  };
  outputs[0] = complex(on_part(real), on_part(imag));
}

}  // namespace

void dispatch(const Call& call, std::span<Tensor> outputs) {
  Interpreter* const head = detail::thread_state().chain;
  bool traced = false;
  bool is_traced_further_out = false;
  for (const Input& input : call.inputs) {
    const detail::Header& header = detail::checked(call.primitive.name, *input);
    if (is_complex(header.dtype) && !call.primitive.takes_complex &&
        !ignores_elements(call.primitive)) [[unlikely]] {
      dispatch_by_parts(call, outputs);
      return;
    }
    if (header.has(detail::Header::kTracer)) {
      traced = true;
      is_traced_further_out |= head == nullptr || detail::tracer_of(*input).tag != head->tag();
    }
  }
  if (!traced && (head == nullptr || (head->parent() == nullptr && !head->sees_every_call()))) {
    detail::evaluate(call, outputs);
  } else if (traced && !is_traced_further_out) {
    process(*head, call, outputs);
  } else {
    dispatch_down_chain(call, outputs);
  }
}

}  // namespace tendril::backend
