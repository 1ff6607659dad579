#include "program/program.hpp"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "base/fail.hpp"

namespace tendril::detail {

Specs Program::specs_of(const Values& values) const {
  Specs found;
  found.reserve(values.size());
  for (const Value value : values) {
    found.push_back(specs[value]);
  }
  return found;
}

Value Program::add_value(backend::Spec spec) {
  if (specs.size() == INT32_MAX) {
    fail<TransformError>("jit: the function runs too many ops for one program");
  }
  specs.push_back(std::move(spec));
  return static_cast<Value>(specs.size() - 1);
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

ProgramPointer shared(Program program) {
  return std::make_shared<const Program>(std::move(program));
}

std::string listed(const Values& values) {
  return absl::StrJoin(values, ", ",
                       [](std::string* text, Value value) { absl::StrAppend(text, "%", value); });
}

std::string line_of(const Program::Step& step) {
  const std::string attributes = step.attributes.get().to_string();
  return concatenate(listed(step.outputs), step.outputs.empty() ? "" : " = ", step.primitive->name,
                     "(", listed(step.inputs),
                     attributes.empty() || step.inputs.empty() ? "" : ", ", attributes, ")\n");
}

std::string as_block(std::string_view heading, std::string_view lines) {
  lines.remove_suffix(1);
  return concatenate(heading, " {\n  ", absl::StrReplaceAll(std::string(lines), {{"\n", "\n  "}}),
                     "\n}");
}

}  // namespace tendril::detail
