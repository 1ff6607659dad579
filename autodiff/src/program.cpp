#include "program.hpp"

#include <unordered_map>

#include <absl/container/inlined_vector.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "core/evaluate.hpp"
#include "hooks/overrides.hpp"
#include "unwrapped.hpp"

namespace tendril::detail {

using backend::Call;

namespace {

class Recorder final : public Interpreter {
  using Recording = Program::Recording;
  using Step = Program::Step;
  using Values = Program::Values;

 public:
  Recorder(const TracerKind& kind, Recording& recording)
      : Interpreter(kind, true), program_(recording.program), captures_(recording.captures) {}

  /// A tracer for a new value, whose number is added to `list`.
  Tensor define(const backend::Spec& spec, Values& list) {
    return make_abstract_tracer(*this, spec, list.emplace_back(number_value(spec)));
  }

  std::int32_t value_of(const Tensor& tensor) {
    if (const TracerHeader* tracer = own_tracer(*this, tensor)) {
      return tracer->index;
    }
    const auto [entry, is_new] = outside_.try_emplace(&header_of(tensor));
    if (is_new) {
      entry->second = number_value(backend::spec_of(tensor));
      if (is_tracer(tensor)) {
        program_.inputs.push_back(entry->second);
        captures_.push_back(tensor);
      } else {
        program_.constants.emplace_back(entry->second, tensor);
      }
    }
    return entry->second;
  }

  void process(const Call& call, std::span<Tensor> outputs) override {
    if (call.primitive.data_dependent_shape) {
      throw_data_dependent(call.primitive, kind().transform);
    }
    if (call.primitive.infer == nullptr) {
      expand_definition(*this, "shape", call, outputs);
      return;
    }
    Specs specs(outputs.size());
    infer(call, specs);
    KeptCall kept = keep_with_overrides(*this, call);
    Step step{kept.primitive, std::move(kept.attributes), {}, {}};
    for (const backend::Input& input : call.inputs) {
      step.inputs.push_back(value_of(*input));
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      outputs[i] = define(specs[i], step.outputs);
    }
    program_.steps.push_back(std::move(step));
  }

 private:
  std::int32_t number_value(const backend::Spec& spec) {
    program_.specs.push_back(spec);
    return static_cast<std::int32_t>(program_.specs.size() - 1);
  }

  Program& program_;
  Tensors& captures_;
  /// The recording keeps these tensors alive, so no address comes twice.
  std::unordered_map<const Header*, std::int32_t> outside_;
};

}  // namespace

Program::Recording Program::record(const TracerKind& kind, LeafFunction function,
                                   const Specs& arguments) {
  Recording recording;
  Recorder recorder(kind, recording);
  Tensors traced;
  for (const backend::Spec& spec : arguments) {
    traced.push_back(recorder.define(spec, recording.program.inputs));
  }
  const ChainScope scope(&recorder);
  for (const Tensor& result : function(traced)) {
    recording.program.outputs.push_back(recorder.value_of(settled(kind.transform, result)));
  }
  return recording;
}

Tensors Program::run(const Tensors& given) const {
  if (given.size() != inputs.size()) {
    fail<ShapeError>("program: it takes ", inputs.size(), " tensors, not ", given.size());
  }
  Tensors values(specs.size());
  for (std::size_t i = 0; i < given.size(); ++i) {
    const backend::Spec& spec = specs[inputs[i]];
    if (backend::spec_of(given[i]) != spec) {
      fail<ShapeError>("program: input ", i, " is ", given[i].dtype(), " ", given[i].shape(),
                       " on ", given[i].device(), ", but was recorded as ", spec.dtype, " ",
                       spec.shape, " on ", spec.device);
    }
    values[inputs[i]] = given[i];
  }
  for (const auto& [value, constant] : constants) {
    values[value] = constant;
  }
  for (const Step& step : steps) {
    absl::InlinedVector<backend::Input, 4> operands;
    for (const std::int32_t value : step.inputs) {
      operands.emplace_back(values[value]);
    }
    // A step's outputs have consecutive numbers.
    const std::span results(values.data() + (step.outputs.empty() ? 0 : step.outputs[0]),
                            step.outputs.size());
    backend::dispatch({*step.primitive, operands, step.attributes.get()}, results);
  }
  Tensors results;
  for (const std::int32_t value : outputs) {
    results.push_back(values[value]);
  }
  return results;
}

std::string Program::to_string() const {
  const auto list = [](const Values& values) {
    return absl::StrJoin(values, ", ", [](std::string* text, std::int32_t value) {
      absl::StrAppend(text, "%", value);
    });
  };
  std::string text = absl::StrCat("inputs ", list(inputs), "\n");
  for (const auto& [value, constant] : constants) {
    text += concatenate("%", value, " = constant ", constant.dtype(), " ", constant.shape(), "\n");
  }
  for (const Step& step : steps) {
    const std::string attributes = step.attributes.get().to_string();
    text += concatenate(list(step.outputs), " = ", step.primitive->name, "(", list(step.inputs),
                        attributes.empty() || step.inputs.empty() ? "" : ", ", attributes, ")\n");
  }
  return absl::StrCat(text, "outputs ", list(outputs), "\n");
}

}  // namespace tendril::detail
