#include "executable.hpp"

namespace tendril::detail {

struct Executable::Implementation {
  Program program;
};

Executable::Executable(const Program& program) {
  Program copy{program.specs, program.inputs, program.outputs, program.constants, {}};
  for (const Program::Step& step : program.steps) {
    copy.steps.push_back(
        {step.primitive, OwnedAttributes(step.attributes.get()), step.inputs, step.outputs});
  }
  implementation_.reset(new Implementation{std::move(copy)});
}

Executable::Executable(Executable&&) noexcept = default;
Executable& Executable::operator=(Executable&&) noexcept = default;
Executable::~Executable() = default;

Tensors Executable::run(std::span<const Tensor> inputs) const {
  return implementation_->program.run(Tensors(inputs.begin(), inputs.end()));
}

std::string Executable::to_string() const { return implementation_->program.to_string(); }

}  // namespace tendril::detail
