#include "program.hpp"

#include <algorithm>

#include <absl/container/inlined_vector.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "control/construct.hpp"
#include "core/fail.hpp"
#include "core/thread_state.hpp"
#include "distributed/collective.hpp"
#include "hooks/overrides.hpp"
#include "recorder.hpp"

namespace tendril::detail {
namespace {

using Operands = absl::InlinedVector<backend::Input, 4>;

/// For each value, the last step that reads it; or -1 if none does, or the number of steps for an
/// output.
std::vector<std::int64_t> last_readers(const Program& program) {
  std::vector<std::int64_t> readers(program.specs.size(), -1);
  for (std::int64_t i = 0; i < std::ssize(program.steps); ++i) {
    for (const std::int32_t value : program.steps[i].inputs) {
      readers[value] = i;
    }
  }
  for (const std::int32_t value : program.outputs) {
    readers[value] = std::ssize(program.steps);
  }
  return readers;
}

void replay(const backend::Call& call, std::span<Tensor> outputs, Effects effects) {
  if (open_kept_overrides(call, [&](const auto& inner) { replay(inner, outputs, effects); })) {
    return;
  }
  if (const Construct* construct = as_construct(call.primitive)) {
    // Its predicate may have a value by now, and then it is a plain branch or loop.
    std::ranges::move(construct->run(inputs_of(call), effects), outputs.begin());
  } else if (effects == Effects::keep || !call.primitive.has_effects ||
             dist::is_collective(call.primitive)) {
    backend::dispatch(call, outputs);
  } else if (!outputs.empty()) {
    fail<TransformError>(call.primitive.name,
                         ": it has effects, so its result cannot be computed again for a "
                         "derivative; call it outside remat, cond and while_loop");
  }
}

}  // namespace

Program::Recording Program::record(const TracerKind& kind, LeafFunction function,
                                   const Specs& arguments) {
  Recorder recorder(kind);
  const Tensors traced = recorder.add_arguments(arguments);
  const ChainScope scope(&recorder);
  return recorder.finish(function(traced));
}

Tensors Program::run(const Tensors& given, Effects effects) const {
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
  const std::vector<std::int64_t> last_reader = last_readers(*this);
  for (std::int64_t i = 0; i < std::ssize(steps); ++i) {
    const Step& step = steps[i];
    Operands operands;
    for (const std::int32_t value : step.inputs) {
      const bool donated = last_reader[value] == i && step.inputs.size() <= 3 &&
                           std::ranges::count(step.inputs, value) == 1;
      operands.push_back(donated ? backend::Input(std::move(values[value]))
                                 : backend::Input(values[value]));
    }
    const std::span results(values.data() + (step.outputs.empty() ? 0 : step.outputs[0]),
                            step.outputs.size());
    replay({*step.primitive, operands, step.attributes.get()}, results, effects);
    for (const Values* used : {&step.inputs, &step.outputs}) {
      for (const std::int32_t value : *used) {
        if (last_reader[value] <= i) {
          values[value] = Tensor();
        }
      }
    }
  }
  Tensors results;
  for (const std::int32_t value : outputs) {
    results.push_back(values[value]);
  }
  return results;
}

bool Program::has(bool backend::Primitive::* property) const {
  return std::ranges::any_of(steps, [&](const Step& step) { return step.primitive->*property; });
}

std::vector<bool> Program::dependents(const std::vector<bool>& marked) const {
  std::vector<bool> depends(specs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    depends[inputs[i]] = marked[i];
  }
  const auto pick = [&](const Values& values) {
    std::vector<bool> picked;
    for (const std::int32_t value : values) {
      picked.push_back(depends[value]);
    }
    return picked;
  };
  for (const Step& step : steps) {
    const std::vector<bool> given = pick(step.inputs);
    const Construct* construct = as_construct(*step.primitive);
    const std::vector<bool> found = construct != nullptr
                                        ? construct->dependents(given)
                                        : std::vector<bool>(step.outputs.size(), any_marked(given));
    for (std::size_t i = 0; i < found.size(); ++i) {
      depends[step.outputs[i]] = found[i];
    }
  }
  return pick(outputs);
}

std::string listed(const Program::Values& values) {
  return absl::StrJoin(values, ", ", [](std::string* text, std::int32_t value) {
    absl::StrAppend(text, "%", value);
  });
}

std::string line_of(const Program::Step& step) {
  const std::string attributes = step.attributes.get().to_string();
  return concatenate(listed(step.outputs), step.outputs.empty() ? "" : " = ", step.primitive->name,
                     "(", listed(step.inputs),
                     attributes.empty() || step.inputs.empty() ? "" : ", ", attributes, ")\n");
}

std::string Program::to_string() const {
  std::string text = absl::StrCat("inputs ", listed(inputs), "\n");
  for (const auto& [value, constant] : constants) {
    text += concatenate("%", value, " = constant ", constant.dtype(), " ", constant.shape(), "\n");
  }
  for (const Step& step : steps) {
    text += line_of(step);
  }
  return absl::StrCat(text, "outputs ", listed(outputs), "\n");
}

}  // namespace tendril::detail
