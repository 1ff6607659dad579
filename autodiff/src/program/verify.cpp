#include "program/verify.hpp"

#include <stdexcept>

#include "base/fail.hpp"
#include "core/tracer.hpp"

namespace tendril::detail {

Program verified(std::string_view pass, Program program) {
  const auto require = [&](bool holds, Value value, std::string_view fault) {
    if (!holds) {
      throw std::logic_error(concatenate(pass, " made an invalid program: %", value, " ", fault));
    }
  };
  Marks is_assigned(program.specs.size());
  const auto has_spec_of_its_own = [&](Value value) {
    return value >= 0 && value < std::ssize(is_assigned);
  };
  const auto assign = [&](Value value) {
    require(has_spec_of_its_own(value), value, "has no spec");
    require(!is_assigned[value], value, "is assigned twice");
    is_assigned[value] = true;
  };
  const auto read = [&](Value value) {
    require(has_spec_of_its_own(value) && is_assigned[value], value,
            "is read before it is assigned");
  };

  std::ranges::for_each(program.inputs, assign);
  for (const auto& [value, constant] : program.constants) {
    assign(value);
    require(!is_tracer(constant) && has_spec(constant, program.specs[value]), value,
            "is not an array with its spec");
  }
  for (const Program::Step& step : program.steps) {
    std::ranges::for_each(step.inputs, read);
    for (std::size_t i = 0; i < step.outputs.size(); ++i) {
      const Value output = step.outputs[i];
      assign(output);
      require(output == step.outputs[0] + static_cast<Value>(i), output,
              "does not follow the output before it");
      require(step.primitive->kind != PrimitiveKind::identity ||
                  program.specs[output] == program.specs[step.inputs[i]],
              output, "has another spec than the value that it passes on");
    }
  }
  std::ranges::for_each(program.outputs, read);
  return program;
}

}  // namespace tendril::detail
