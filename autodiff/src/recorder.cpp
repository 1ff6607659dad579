#include "recorder.hpp"

#include <absl/container/inlined_vector.h>

#include <tendril/transforms/grad.hpp>

#include "core/capture_log.hpp"
#include "core/evaluate.hpp"
#include "core/unwrapped.hpp"
#include "hooks/overrides.hpp"

namespace tendril::detail {

std::int32_t Recorder::number_value(const backend::Spec& spec) {
  Specs& specs = recording_.program.specs;
  if (specs.size() == INT32_MAX) {
    fail<TransformError>(kind().transform, ": the function runs too many ops for one program");
  }
  specs.push_back(spec);
  return static_cast<std::int32_t>(specs.size() - 1);
}

Tensor Recorder::define(const backend::Spec& spec, Program::Values& list) {
  Tensor tracer = make_abstract_tracer(*this, spec, list.emplace_back(number_value(spec)));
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

Tensor Recorder::add_capture(const Tensor& value) {
  recording_.captures.push_back(value);
  return define(backend::spec_of(value), recording_.program.inputs);
}

Recorder::Outside& Recorder::outside(const Tensor& tensor) {
  CaptureLog::note_use(tensor);
  const auto [entry, is_new] = outside_.try_emplace(&header_of(tensor));
  if (is_new) {
    const std::int32_t value = entry->second.value = number_value(backend::spec_of(tensor));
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
  KeptCall kept = keep_with_overrides(*this, call);
  Program::Step step{kept.primitive, std::move(kept.attributes), {}, {}};
  for (const backend::Input& input : call.inputs) {
    step.inputs.push_back(value_of(*input));
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (runs) {
      step.outputs.push_back(number_value(backend::spec_of(outputs[i])));
      outputs[i] = make_tracer(*this, std::move(outputs[i]), step.outputs.back());
    } else {
      outputs[i] = define(specs[i], step.outputs);
    }
  }
  recording_.program.steps.push_back(std::move(step));
}

Program::Recording Recorder::finish(const Tensors& results) {
  for (const Tensor& result : results) {
    recording_.program.outputs.push_back(value_of(settled(kind().transform, result)));
  }
  return std::move(recording_);
}

bool is_recording() {
  const Interpreter* head = thread_state().chain;
  return dynamic_cast<const Recorder*>(head) != nullptr && head->sees_every_call() &&
         !head->kind().has_real_value;
}

}  // namespace tendril::detail
