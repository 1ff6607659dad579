#include "steps.hpp"

#include <algorithm>

#include "ops/elementwise_family.hpp"

namespace tendril::detail::fusion {

std::int64_t size_of(const Spec& spec) { return checked_size("jit", spec.shape); }

std::int64_t bytes_of(const Spec& spec) { return size_of(spec) * itemsize(spec.dtype); }

std::int64_t output_bytes(const Program& program, const Program::Step& step) {
  std::int64_t bytes = 0;
  for (const Value value : step.outputs) {
    bytes += std::min(bytes_of(program.specs[value]), std::int64_t{1} << 40);
  }
  return bytes;
}

bool is_builtin(const Primitive& primitive, std::string_view name) {
  return primitive.name == name && std::ranges::count(backend::primitives(), &primitive) > 0;
}

bool is_barrier(const Primitive& primitive) { return primitive.name == "barrier"; }

bool is_view(const Primitive& primitive) {
  return primitive.shortcut != nullptr && primitive.kernel == nullptr &&
         primitive.definition == nullptr && !is_builtin(primitive, "to");
}

std::optional<std::size_t> formula_of(const Primitive& primitive) {
  if (primitive.kernel != elementwise_kernel) {
    return {};
  }
  return static_cast<const Elementwise&>(primitive).formula;
}

bool is_fusible(const Program& program, const Program::Step& step) {
  const std::optional<std::size_t> formula = formula_of(*step.primitive);
  if (formula ? !formula::accepts(formula::kDescriptions[*formula].domain,
                                  program.specs[step.inputs.back()].dtype)
              : !is_builtin(*step.primitive, "astype")) {
    return false;
  }
  const Spec& output = program.specs[step.outputs[0]];
  return output.device == tendril::cpu && size_of(output) > 0;
}

}  // namespace tendril::detail::fusion
