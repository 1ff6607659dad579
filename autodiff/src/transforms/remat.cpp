// The function runs under a Recorder, with no derivative taken. Its results then get a rule that
// replays the recording.

#include <tendril/transforms/remat.hpp>

#include "control/attached_rule.hpp"
#include "interpreters/differentiator.hpp"
#include "interpreters/forward.hpp"
#include "interpreters/recorder.hpp"
#include "interpreters/tape.hpp"
#include "lowering/rules.hpp"
#include "ops/family.hpp"
#include "program/replay.hpp"
#include "program/split.hpp"
#include "state/flat_call.hpp"

namespace tendril::detail {
namespace {

constexpr std::string_view kOp = "remat";

/// A tracer that was kept would have lost its derivative.
constexpr TracerKind kRemat{.transform = kOp, .has_real_value = true, .ends_with_call = true};
constexpr TracerKind kRecomputing{.transform = kOp, .has_real_value = true};

/// Hides a value from jit, which would otherwise find the second computation to be a repeat of the
/// first and keep the first one's values.
constexpr Primitive kBarrier{
    .name = "barrier",
    .infer = infer_like_input,
    .shortcut = [](const Call& call) { return call[0]; },
    .jvp = backend::linear_jvp,
    .vjp = [](Backward& rule) { rule.add_cotangent(0, std::move(rule.cotangent())); },
    .batch = backend::broadcasting_batch,
    .kind = PrimitiveKind::barrier,
    .lower = lowering::lower_identity,
};

Tensors behind_barrier(Tensors tensors) {
  for (Tensor& tensor : tensors) {
    tensor = dispatch(kBarrier, {tensor});
  }
  return tensors;
}

LinearMaps derivatives_of(const ProgramPointer& program) {
  const auto recompute = [program](Tensors at) {
    return replay(*without_effects(program), std::move(at));
  };
  return {
      .forward =
          [recompute](const Tensors& saved, const Tensors& tangents) {
            return push_within_rule(recompute, {saved, tangents}).tangents;
          },
      .reverse =
          [recompute](const Tensors& saved, const Tensors& cotangents) {
            Tape tape;
            tape.record(kRecomputing, recompute, behind_barrier(saved));
            return std::move(tape).pull_within_rule(cotangents);
          },
      .exact = true,
      .traits = traits_of(*program),
  };
}

}  // namespace

FlatTrees call_rematerialised(FlatFunction function, const FlatTrees& arguments) {
  if (!may_differentiate()) {
    return call_plainly(kOp, function, arguments);
  }
  FlatTrees results;
  const FlatCall call(kOp, function, arguments, results);
  Tensors outputs;
  // The floating outputs that the function computed, as opposed to those that it was given.
  std::vector<std::size_t> positions;
  Recording recording;
  {
    Recorder recorder(kRemat);
    const ChainScope scope(&recorder);
    outputs = call(arguments.leaves);
    outputs = with_written(std::move(outputs), call.writes());
    Tensors computed;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (const TracerHeader* tracer = own_tracer(recorder, outputs[i])) {
        if (has_derivative(outputs[i].dtype())) {
          positions.push_back(i);
          computed.push_back(outputs[i]);
        }
        outputs[i] = tracer->value;
      }
    }
    recording = recorder.finish(computed);
  }

  Tensors values;
  for (const std::size_t i : positions) {
    values.push_back(outputs[i]);
  }
  values = attach_rule(kOp, derivatives_of(shared(std::move(recording.program))),
                       recording.captures, values, recording.captures);
  for (std::size_t i = 0; i < positions.size(); ++i) {
    outputs[positions[i]] = std::move(values[i]);
  }
  CellValues writes = call.writes();
  const std::size_t result_count = outputs.size() - writes.size();
  for (std::size_t i = 0; i < writes.size(); ++i) {
    writes[i].value = std::move(outputs[result_count + i]);
  }
  commit(writes);
  results.leaves = part(outputs, 0, result_count);
  return results;
}

}  // namespace tendril::detail
