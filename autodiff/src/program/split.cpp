#include "program/split.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "distributed/collective.hpp"
#include "program/steps.hpp"
#include "program/verify.hpp"

namespace tendril::detail {
namespace {

using Step = Program::Step;

Marks marks_for(const Program& program, const Values& values) {
  Marks marks(program.specs.size());
  for (const Value value : values) {
    marks[value] = true;
  }
  return marks;
}

bool any_in(const Values& values, const Marks& marks) {
  return std::ranges::any_of(values, [&](Value value) { return marks[value]; });
}

bool is_needed(const Step& step, const Marks& needed, const Marks& is_given, Effects effects) {
  return (effects == Effects::keep && traits_of(step).has_effects) ||
         std::ranges::any_of(step.outputs,
                             [&](Value value) { return needed[value] && !is_given[value]; });
}

/// `simplify` makes more of these where they are read than of a result that is passed in.
bool is_better_repeated(const Program& program, const Step& step, const Marks& reads_inputs) {
  const PrimitiveKind kind = step.primitive->kind;
  return kind == PrimitiveKind::broadcast || kind == PrimitiveKind::fill ||
         (!any_in(step.inputs, reads_inputs) && output_bytes(program, step) <= kSmallBytes);
}

Split make_split(const Program& program, std::size_t varying_count) {
  Marks changes(varying_count, true);
  changes.resize(program.inputs.size());
  const Marks varies = varying_values(program, changes);
  const Marks reads_inputs = varying_values(program, Marks(changes.size(), true));
  Values passed;
  for (const Step& step : program.steps) {
    if (!any_in(step.outputs, varies) && !is_better_repeated(program, step, reads_inputs)) {
      passed = joined_lists(std::move(passed), step.outputs);
    }
  }
  const Marks needed = needed_values(program, passed, program.outputs, Effects::keep);
  std::erase_if(passed, [&](Value value) { return !needed[value]; });
  return {shared(extracted(program, part(program.inputs, varying_count), passed, Effects::skip)),
          shared(extracted(program, joined_lists(program.inputs, passed), program.outputs,
                           Effects::keep))};
}

void remove_effects(Program& program) {
  std::erase_if(program.steps, [](const Step& step) { return step.outputs.empty(); });
  for (Step& step : program.steps) {
    const backend::Primitive& primitive = *step.primitive;
    // All ranks compute again alike, so their collectives still match.
    if (!traits_of(step).has_effects || dist::is_collective(primitive)) {
      continue;
    }
    if (primitive.composite == nullptr || primitive.composite->pruned == nullptr) {
      fail<TransformError>(primitive.name,
                           ": it has effects, so its result cannot be computed again for a "
                           "derivative; call it outside remat and while_loop");
    }
    step.attributes = primitive.composite->pruned(step.attributes.get(),
                                                  Marks(step.outputs.size(), true), Effects::skip);
  }
}

}  // namespace

Marks needed_values(const Program& program, const Values& given, const Values& outputs,
                    Effects effects) {
  const Marks is_given = marks_for(program, given);
  Marks needed = marks_for(program, outputs);
  for (std::size_t index = program.steps.size(); index-- > 0;) {
    if (const Step& step = program.steps[index]; is_needed(step, needed, is_given, effects)) {
      for (const Value input : step.inputs) {
        needed[input] = true;
      }
    }
  }
  return needed;
}

Program extracted(const Program& program, const Values& inputs, const Values& outputs,
                  Effects effects) {
  const Marks is_given = marks_for(program, inputs);
  const Marks needed = needed_values(program, inputs, outputs, effects);
  Program result{.specs = program.specs,
                 .inputs = inputs,
                 .outputs = outputs,
                 .constants = {},
                 .steps = {},
                 .memo = {}};
  for (const auto& [value, constant] : program.constants) {
    if (needed[value] && !is_given[value]) {
      result.constants.emplace_back(value, constant);
    }
  }
  for (const Step& step : program.steps) {
    if (is_needed(step, needed, is_given, effects)) {
      result.steps.push_back(step);
    }
  }
  return verified("extracted", std::move(result));
}

Marks varying_values(const Program& program, const Marks& inputs) {
  Marks varies = marks_for(program, picked(program.inputs, inputs));
  for (const Step& step : program.steps) {
    if (any_in(step.inputs, varies) || step.primitive->kind == PrimitiveKind::barrier ||
        traits_of(step).has_effects) {
      for (const Value output : step.outputs) {
        varies[output] = true;
      }
    }
  }
  return varies;
}

const Split& split(const Program& program, std::size_t varying_count) {
  Memo::Key key;
  key.add(static_cast<std::int64_t>(varying_count));
  return program.memo.get<Split>(key, [&] { return make_split(program, varying_count); });
}

ProgramPointer pruned(const ProgramPointer& program, const Marks& wanted, Effects effects) {
  const bool drops_effects = effects == Effects::skip && traits_of(*program).has_effects;
  if (!drops_effects && std::ranges::count(wanted, false) == 0) {
    return program;
  }
  Memo::Key key;
  key.add(drops_effects ? 1 : 0);
  key.add(wanted);
  return program->memo.get<ProgramPointer>(key, [&] {
    Program result = *program;
    if (drops_effects) {
      remove_effects(result);
    }
    const Value empty = result.add_value(backend::spec_of(vacancy()));
    result.constants.emplace_back(empty, vacancy());
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      result.outputs[i] = wanted[i] ? result.outputs[i] : empty;
    }
    return shared(extracted(result, result.inputs, result.outputs, Effects::keep));
  });
}

ProgramPointer without_effects(const ProgramPointer& program) {
  return pruned(program, Marks(program->outputs.size(), true), Effects::skip);
}

}  // namespace tendril::detail
