#pragma once

#include "interpreters/batching.hpp"
#include "interpreters/forward.hpp"
#include "interpreters/tape.hpp"
#include "ops/family.hpp"
#include "ops/structural_zeros.hpp"
#include "program/composite.hpp"
#include "program/replay.hpp"
#include "state/overlay.hpp"

// What the rules of `call`, `switch` and `loop` share. Each rule replays the primitive's programs
// under an interpreter, and records the result as a new program.

namespace tendril::detail {

/// A transform that gives some values a companion of the same shape: a tangent, or the pattern of
/// its structural zeros. Both travel as `Duals::tangents`.
struct Lifting {
  Duals (*apply)(LeafFunction function, const Duals& inputs);
  /// The companion that stands for an undefined one.
  Tensor (*blank)(const Spec& spec);
};

/// The rule of a primitive for every such transform.
using LiftRule = Duals (*)(backend::Attributes attributes, Duals inputs, const Lifting& lifting);

/// The marked companions, with blanks for those that are undefined.
Tensors companions(const Duals& duals, const Marks& marks, const Lifting& lifting);

void lift_tangents(LiftRule lift, Forward& rule);
void lift_patterns(LiftRule lift, Sparse& rule);

/// A replay of `program`, as a function.
inline auto replaying(const Program& program) {
  return [&program](Tensors inputs) { return replay(program, std::move(inputs)); };
}

/// Whether all inputs have values, and no recording is under way.
bool has_values(const Call& call);

/// Whether the derivative of a call should go through its definition, step by step. A rule of the
/// user's then runs on real values, and sees its captures as they are now.
bool prefers_definition(const Call& call);

/// Throws TransformError if a custom rule has written to a Variable under `overlay`, in a recording
/// that cannot repeat the write.
void refuse_writes_of_rules(std::string_view op, const Overlay& overlay);

Batched batched_inputs(const Batch& rule);

/// `batched` with a batch axis on the values that are `wanted` too.
Batched with_batches(Batched batched, const Marks& wanted, std::int64_t size);

/// Makes `results` the outputs of a call whose outputs have `specs` for each example.
void set_batched_outputs(const Batch& rule, Batched results, const Specs& specs);

/// The parts of a reverse rule as lists, with undefined tensors for zeros. The last two take their
/// tensors away.
Tensors residuals_of(const Backward& rule, std::size_t input_count);
Tensors take_cotangents(const Backward& rule);
Tensors take_totals(const Backward& rule, const Marks& needs);

/// Adds each defined cotangent to that of its input.
void add_cotangents(const Backward& rule, Tensors cotangents);

/// A sum of cotangents of a value that has `spec`, in the dtype for adding. It may be undefined.
Tensor as_total(const Tensor& total, const Spec& spec);

}  // namespace tendril::detail
