#include "program/steps.hpp"

#include <algorithm>

#include "ops/elementwise/family.hpp"

namespace tendril::detail {

std::int64_t size_of(const Spec& spec) { return checked_size("jit", spec.shape); }

std::int64_t bytes_of(const Spec& spec) { return size_of(spec) * itemsize(spec.dtype); }

std::int64_t output_bytes(const Program& program, const Program::Step& step) {
  std::int64_t bytes = 0;
  for (const Value value : step.outputs) {
    bytes += std::min(bytes_of(program.specs[value]), std::int64_t{1} << 40);
  }
  return bytes;
}

std::optional<std::size_t> formula_of(const Primitive& primitive) {
  if (primitive.kind != PrimitiveKind::elementwise) {
    return {};
  }
  return static_cast<const Elementwise&>(primitive).formula;
}

bool is_fusible(const Program& program, const Program::Step& step) {
  const std::optional<std::size_t> formula = formula_of(*step.primitive);
  if (formula ? !formula::accepts(formula::kDescriptions[*formula].domain,
                                  program.specs[step.inputs.back()].dtype)
              : step.primitive->kind != PrimitiveKind::conversion) {
    return false;
  }
  const Spec& output = program.specs[step.outputs[0]];
  return output.device == tendril::cpu && size_of(output) > 0;
}

}  // namespace tendril::detail
