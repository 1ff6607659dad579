#include "program/replay.hpp"

#include <algorithm>

#include <absl/container/inlined_vector.h>

#include "base/fail.hpp"
#include "core/array.hpp"

namespace tendril::detail {
namespace {

/// For each value, the last step that reads it; or -1 if none does, or the number of steps for an
/// output.
std::vector<std::int64_t> last_readers(const Program& program) {
  std::vector<std::int64_t> readers(program.specs.size(), -1);
  for (std::int64_t i = 0; i < std::ssize(program.steps); ++i) {
    for (const Value value : program.steps[i].inputs) {
      readers[value] = i;
    }
  }
  for (const Value value : program.outputs) {
    readers[value] = std::ssize(program.steps);
  }
  return readers;
}

}  // namespace

Tensors replay(const Program& program, Tensors inputs) {
  if (inputs.size() != program.inputs.size()) {
    fail<ShapeError>("program: it takes ", program.inputs.size(), " tensors, not ", inputs.size());
  }
  Tensors values(program.specs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (const backend::Spec& spec = program.specs[program.inputs[i]]; !has_spec(inputs[i], spec)) {
      fail<ShapeError>("program: input ", i, " is ", to_string(backend::spec_of(inputs[i])),
                       ", but was recorded as ", to_string(spec));
    }
    values[program.inputs[i]] = std::move(inputs[i]);
  }
  for (const auto& [value, constant] : program.constants) {
    values[value] = constant;
  }

  const std::vector<std::int64_t> last_reader = last_readers(program);
  for (std::int64_t i = 0; i < std::ssize(program.steps); ++i) {
    const Program::Step& step = program.steps[i];
    absl::InlinedVector<backend::Input, 4> operands;
    for (const Value value : step.inputs) {
      const bool donated = last_reader[value] == i && step.inputs.size() <= 3 &&
                           std::ranges::count(step.inputs, value) == 1;
      operands.push_back(donated ? backend::Input(std::move(values[value]))
                                 : backend::Input(values[value]));
    }
    const std::span results(values.data() + (step.outputs.empty() ? 0 : step.outputs[0]),
                            step.outputs.size());
    backend::dispatch({*step.primitive, operands, step.attributes.get()}, results);
    for (const Values* used : {&step.inputs, &step.outputs}) {
      for (const Value value : *used) {
        if (last_reader[value] <= i) {
          values[value] = Tensor();
        }
      }
    }
  }
  Tensors results;
  results.reserve(program.outputs.size());
  for (const Value value : program.outputs) {
    results.push_back(values[value]);
  }
  return results;
}

Tensors dispatch_all(const backend::Primitive& primitive, Tensors inputs,
                     backend::Attributes attributes, std::size_t output_count) {
  PooledVector<backend::Input> donated;
  donated.reserve(inputs.size());
  for (Tensor& input : inputs) {
    donated.emplace_back(std::move(input));
  }
  Tensors outputs(output_count);
  backend::dispatch({primitive, donated, attributes}, outputs);
  return outputs;
}

Tensors take_inputs(const backend::Call& call) {
  // The copies come first, because one tensor may be given both ways.
  Tensors inputs(call.inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!call.inputs[i].donated()) {
      inputs[i] = call[i];
    }
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (call.inputs[i].donated()) {
      inputs[i] = std::move(donor(call.inputs[i]));
    }
  }
  return inputs;
}

}  // namespace tendril::detail
