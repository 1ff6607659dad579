#include "executable/block_code.hpp"

#include <algorithm>
#include <utility>

#include <absl/container/flat_hash_map.h>

#include "base/array_view.hpp"
#include "executable/draft.hpp"

namespace tendril::detail {
namespace {

using DraftVariable = Draft::Variable;
using cpu::is_half;

Instruction reading(Instruction::Kind kind, std::int32_t a, std::int32_t b, std::int32_t c) {
  Instruction instruction;
  instruction.kind = kind;
  instruction.in = {a, b, c};
  return instruction;
}

/// Turns steps into instructions. Its functions return the number of a variable.
class Drafter {
 public:
  Drafter(const Program& program, const Shape& shape, FunctionRef<bool(Value)> outlives)
      : program_(program), shape_(shape), outlives_(outlives) {}

  void add(const Program::Step& step) {
    const Value value = step.outputs[0];
    const DType dtype = program_.specs[value].dtype;
    const std::optional<std::size_t> formula = formula_of(*step.primitive);
    const std::int32_t out = !formula                  ? converted(array(step.inputs[0]), dtype)
                             : step.inputs.size() == 3 ? chosen(step.inputs, dtype)
                                                       : computed(*formula, step.inputs, dtype);
    by_value_[{value, false}] = out;
    if (outlives_(value)) {
      variables_[out].result = static_cast<std::int32_t>(code_.results.size());
      code_.results.push_back({value, dtype, kNone});
    }
  }

  Draft finish() && { return {std::move(code_), std::move(variables_)}; }

 private:
  std::int32_t add_variable(const DraftVariable& variable) {
    code_.item_bytes = std::max<std::int64_t>(code_.item_bytes, itemsize(variable.dtype));
    variables_.push_back(variable);
    return static_cast<std::int32_t>(variables_.size() - 1);
  }

  std::int32_t variable_of(Value value, bool is_scalar) {
    const auto [entry, is_new] = by_value_.try_emplace({value, is_scalar});
    if (is_new) {
      const backend::Spec& spec = program_.specs[value];
      entry->second = add_variable({.dtype = spec.dtype,
                                    .is_scalar = is_scalar,
                                    .is_donated = spec.shape == shape_ && !outlives_(value),
                                    .operand = static_cast<std::int32_t>(code_.operands.size())});
      code_.operands.push_back({value, is_scalar});
    }
    return entry->second;
  }

  std::int32_t array(Value value) { return variable_of(value, false); }

  std::int32_t scalar_or_array(Value value) {
    return variable_of(value, size_of(program_.specs[value]) == 1 && !is_single_);
  }

  std::int32_t emit(Instruction instruction, const DraftVariable& out) {
    instruction.out = add_variable(out);
    code_.instructions.push_back(instruction);
    code_.cost += out.formula ? formula::kDescriptions[*out.formula].cost : 1;
    return instruction.out;
  }

  std::int32_t converted(std::int32_t from, DType dtype) {
    const bool is_scalar = variables_[from].is_scalar;
    Instruction instruction =
        reading(is_scalar ? Instruction::Kind::scalar_conversion : Instruction::Kind::conversion,
                from, from, from);
    instruction.conversion =
        cpu::kernels().conversion->convert[index_of(dtype)][index_of(variables_[from].dtype)];
    return emit(instruction, {.dtype = dtype, .is_scalar = is_scalar});
  }

  std::int32_t widened(std::int32_t half) {
    const auto [entry, is_new] = widened_.try_emplace(half);
    if (is_new) {
      entry->second = converted(half, float32);
    }
    return entry->second;
  }

  /// Half types go through float32 and are rounded after each step, as they are eagerly.
  std::int32_t computed(std::size_t formula, const Values& inputs, DType dtype) {
    std::int32_t b = inputs.size() == 1 ? array(inputs[0]) : scalar_or_array(inputs[1]);
    std::int32_t a = inputs.size() == 1        ? b
                     : variables_[b].is_scalar ? array(inputs[0])
                                               : scalar_or_array(inputs[0]);
    if (is_half(variables_[a].dtype)) {
      a = widened(a);
      b = widened(b);
    }
    const cpu::Form form = variables_[a].is_scalar   ? cpu::Form::scalar_first
                           : variables_[b].is_scalar ? cpu::Form::scalar_second
                                                     : cpu::Form::arrays;
    Instruction instruction = reading(Instruction::Kind::loop, a, b, a);
    instruction.loop = cpu::loop(formula, variables_[a].dtype, form);
    const std::int32_t out =
        emit(instruction, {.dtype = is_half(dtype) ? float32 : dtype, .formula = formula});
    return is_half(dtype) ? converted(out, dtype) : out;
  }

  std::int32_t chosen(const Values& inputs, DType dtype) {
    const std::int32_t condition = array(inputs[0]);
    const std::int32_t a = scalar_or_array(inputs[1]);
    const std::int32_t b = scalar_or_array(inputs[2]);
    Instruction instruction = reading(Instruction::Kind::where, a, b, condition);
    instruction.is_scalar = {variables_[a].is_scalar, variables_[b].is_scalar};
    instruction.where = cpu::kernels().copy->where[cpu::width_index(dtype)];
    return emit(instruction, {.dtype = dtype});
  }

  const Program& program_;
  const Shape& shape_;
  /// With one element in all, a scalar is an array like any other.
  bool is_single_ = std::ranges::all_of(shape_, [](std::int64_t size) { return size == 1; });
  FunctionRef<bool(Value)> outlives_;
  BlockCode code_;
  std::vector<DraftVariable> variables_;
  /// By value, and by whether it is read as a scalar.
  absl::flat_hash_map<std::pair<Value, bool>, std::int32_t> by_value_;
  /// For a variable of a half type, the same in float32.
  absl::flat_hash_map<std::int32_t, std::int32_t> widened_;
};

}  // namespace

void BlockCode::run(std::byte* const* places, std::int64_t count) const {
  for (const Instruction& next : instructions) {
    std::byte* const out = places[next.out];
    const auto in = [&](std::size_t input) { return places[next.in[input]]; };
    if (next.kind == Instruction::Kind::loop) {
      next.loop(out, in(0), in(1), count);
    } else if (next.kind == Instruction::Kind::pair) {
      next.pair(out, in(0), in(1), in(2), count);
    } else if (next.kind == Instruction::Kind::where) {
      next.where(out, in(2), in(0), next.is_scalar[0], in(1), next.is_scalar[1], count);
    } else {
      next.conversion(out, in(0), next.kind == Instruction::Kind::conversion ? count : 1);
    }
  }
}

BlockCode lowered(const Program& program, std::span<const std::int32_t> steps,
                  FunctionRef<bool(Value)> outlives) {
  Drafter drafter(program, program.specs[program.steps[steps[0]].outputs[0]].shape, outlives);
  for (const std::int32_t index : steps) {
    drafter.add(program.steps[index]);
  }
  Draft draft = std::move(drafter).finish();
  pair_instructions(draft);
  return placed(std::move(draft));
}

}  // namespace tendril::detail
