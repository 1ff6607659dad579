#include "program/composite.hpp"

#include <algorithm>

#include "core/array.hpp"
#include "ops/conversion.hpp"
#include "ops/creation/creation.hpp"

namespace tendril::detail {
namespace {

bool makes_float32_data(const Program& program, const Program::Step& step) {
  const auto is_float32 = [&](Value value) { return program.specs[value].dtype == float32; };
  return std::ranges::any_of(step.outputs, is_float32) &&
         std::ranges::none_of(step.inputs, is_float32) && step.primitive->composite == nullptr &&
         step.primitive != &filled_constant_primitive() &&
         step.primitive != &float32_constant_primitive();
}

}  // namespace

Traits& Traits::operator|=(const Traits& other) {
  has_effects |= other.has_effects;
  reverse_has_effects |= other.reverse_has_effects;
  runs_user_code |= other.runs_user_code;
  selects |= other.selects;
  has_float32_data |= other.has_float32_data;
  return *this;
}

Traits traits_of(const backend::Primitive& primitive, backend::Attributes attributes) {
  Traits traits{primitive.has_effects, primitive.reverse_has_effects, primitive.runs_user_code,
                primitive.selects};
  if (primitive.composite != nullptr && primitive.composite->traits != nullptr) {
    traits |= primitive.composite->traits(attributes);
  }
  return traits;
}

Traits traits_of(const Program::Step& step) {
  return traits_of(*step.primitive, step.attributes.get());
}

Traits traits_of(const Program& program) {
  return program.memo.get<Traits>({}, [&] {
    Traits traits;
    for (const Program::Step& step : program.steps) {
      traits |= traits_of(step);
      traits.has_float32_data |= makes_float32_data(program, step);
    }
    for (const auto& [value, constant] : program.constants) {
      traits.has_float32_data |=
          constant.dtype() == float32 && array_of(constant).origin == Origin::data;
    }
    return traits;
  });
}

namespace {

Marks find_dependents(const Program& program, const Marks& inputs, Flow flow) {
  Marks reached(program.specs.size());
  const auto assign = [&](const Values& values, const Marks& marks) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      reached[values[i]] =
          marks[i] && (flow == Flow::batch || has_derivative(program.specs[values[i]].dtype));
    }
  };
  const auto marks_of = [&](const Values& values) {
    Marks marks;
    for (const Value value : values) {
      marks.push_back(reached[value]);
    }
    return marks;
  };
  assign(program.inputs, inputs);
  for (const Program::Step& step : program.steps) {
    const backend::Primitive& primitive = *step.primitive;
    const Marks given = marks_of(step.inputs);
    if (!any_marked(given) || (flow == Flow::derivative && primitive.piecewise_constant)) {
      continue;
    }
    Marks outputs(step.outputs.size(), true);
    if (primitive.composite != nullptr && primitive.composite->dependents != nullptr) {
      primitive.composite->dependents(step.attributes.get(), given, flow, outputs);
    }
    assign(step.outputs, outputs);
  }
  return marks_of(program.outputs);
}

}  // namespace

// Each loop asks its body several times, so without the memo nested ones would take exponential
// time.
Marks dependents(const Program& program, const Marks& inputs, Flow flow) {
  Memo::Key key;
  key.add(static_cast<std::int64_t>(flow));
  key.add(inputs);
  return program.memo.get<Marks>(key, [&] { return find_dependents(program, inputs, flow); });
}

}  // namespace tendril::detail
