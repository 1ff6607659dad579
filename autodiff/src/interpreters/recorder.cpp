#include "interpreters/recorder.hpp"

#include <algorithm>

#include <absl/container/inlined_vector.h>

#include <tendril/transforms/grad.hpp>

#include "core/capture_log.hpp"
#include "core/evaluate.hpp"
#include "core/unwrapped.hpp"
#include "interpreters/differentiator.hpp"
#include "interpreters/scoped_call.hpp"
#include "program/verify.hpp"

namespace tendril::detail {

Tensor Recorder::define(const backend::Spec& spec, Values& list) {
  Tensor tracer =
      make_abstract_tracer(*this, spec, list.emplace_back(recording_.program.add_value(spec)));
  if (keeps_tracers_) {
    tracers_.push_back(tracer);
  }
  return tracer;
}

Tensors Recorder::escaped_tracers() {
  std::erase_if(tracers_, [](const Tensor& tracer) { return is_sole_owner(header_of(tracer)); });
  return std::move(tracers_);
}

Tensors Recorder::add_arguments(const Specs& specs) {
  Tensors arguments;
  for (const backend::Spec& spec : specs) {
    arguments.push_back(define(spec, recording_.program.inputs));
  }
  return arguments;
}

Tensors Recorder::add_arguments(const Tensors& values) {
  Program& program = recording_.program;
  Tensors arguments;
  for (const Tensor& value : values) {
    program.inputs.push_back(program.add_value(backend::spec_of(value)));
    arguments.push_back(make_tracer(*this, stop_leaf_gradient(value), program.inputs.back()));
  }
  return arguments;
}

Tensor Recorder::add_capture(const Tensor& value) {
  recording_.captures.push_back(value);
  return define(backend::spec_of(value), recording_.program.inputs);
}

Recorder::Outside& Recorder::outside(const Tensor& tensor) {
  CaptureLog::note_use(tensor);
  const auto [entry, is_new] = outside_.try_emplace(&header_of(tensor));
  if (is_new) {
    const std::int32_t value = entry->second.value =
        recording_.program.add_value(backend::spec_of(tensor));
    if (is_tracer(tensor)) {
      recording_.program.inputs.push_back(value);
      recording_.captures.push_back(tensor);
    } else {
      recording_.program.constants.emplace_back(value, tensor);
    }
  }
  return entry->second;
}

std::int32_t Recorder::value_of(const Tensor& tensor) {
  const TracerHeader* tracer = own_tracer(*this, tensor);
  return tracer != nullptr ? tracer->index : outside(tensor).value;
}

Value Recorder::fenced_off(Value value) {
  Program& program = recording_.program;
  if (!has_derivative(program.specs[value].dtype) ||
      (value >= fence_ && !std::ranges::binary_search(program.inputs, value))) {
    return value;
  }
  const Value checked = program.add_value(program.specs[value]);
  program.steps.push_back({&captured_primitive(), {}, {value}, {checked}});
  return checked;
}

void Recorder::run(const backend::Call& call, std::span<Tensor> outputs) {
  absl::InlinedVector<backend::Input, 4> inputs;
  for (const backend::Input& input : call.inputs) {
    if (const TracerHeader* tracer = own_tracer(*this, *input)) {
      inputs.emplace_back(tracer->value);
    } else if (is_tracer(*input)) {
      Tensor& stand_in = outside(*input).stand_in;
      if (!stand_in.defined()) {
        stand_in = stop_leaf_gradient(*input);
      }
      inputs.emplace_back(stand_in);
    } else {
      inputs.emplace_back(*input);
    }
  }
  backend::dispatch({call.primitive, inputs, call.attributes}, outputs);
}

void Recorder::process(const backend::Call& call, std::span<Tensor> outputs) {
  const bool runs = kind().has_real_value;
  if (!runs && call.primitive.data_dependent_shape) {
    throw_data_dependent(call.primitive, kind().transform);
  }
  if (!runs && call.primitive.infer == nullptr) {
    expand_definition(*this, "shape", call, outputs);
    return;
  }
  absl::InlinedVector<backend::Spec, 1> specs(outputs.size());
  if (runs) {
    run(call, outputs);
  } else {
    infer(call, specs);
  }
  Program::Step step = step_with_overrides(*this, call);
  const bool is_fenced = fence_ > 0 && !call.primitive.piecewise_constant;
  for (const backend::Input& input : call.inputs) {
    step.inputs.push_back(is_fenced ? fenced_off(value_of(*input)) : value_of(*input));
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (runs) {
      step.outputs.push_back(recording_.program.add_value(backend::spec_of(outputs[i])));
      outputs[i] = make_tracer(*this, std::move(outputs[i]), step.outputs.back());
    } else {
      outputs[i] = define(specs[i], step.outputs);
    }
  }
  recording_.program.steps.push_back(std::move(step));
}

Recording Recorder::finish(const Tensors& results) {
  for (const Tensor& result : results) {
    recording_.program.outputs.push_back(value_of(settled(kind().transform, result)));
  }
  return {verified(kind().transform, std::move(recording_.program)),
          std::move(recording_.captures)};
}

Recording record(const TracerKind& kind, LeafFunction function, const Specs& arguments) {
  Recorder recorder(kind);
  Tensors traced = recorder.add_arguments(arguments);
  const ChainScope scope(&recorder);
  return recorder.finish(function(std::move(traced)));
}

bool is_recording() {
  const Interpreter* level = thread_state().chain;
  while (level != nullptr && (!level->sees_every_call() || level->kind().has_real_value ||
                              dynamic_cast<const Recorder*>(level) == nullptr)) {
    level = level->parent();
  }
  return level != nullptr;
}

bool is_every_call_seen() {
  const Interpreter* level = thread_state().chain;
  while (level != nullptr && !level->sees_every_call()) {
    level = level->parent();
  }
  return level != nullptr;
}

}  // namespace tendril::detail
