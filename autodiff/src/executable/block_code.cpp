#include "block_code.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <absl/container/flat_hash_map.h>

namespace tendril::detail::fusion {
namespace {

using Instruction = BlockCode::Instruction;
using Kind = Instruction::Kind;

constexpr std::int32_t kNone = -1;

bool is_half(DType dtype) { return dtype == float16 || dtype == bfloat16; }

/// Writes the instructions over variables, each of which is assigned once, and then gives every
/// variable a place.
class Lowering {
 public:
  Lowering(const Program& program, const Shape& shape, absl::FunctionRef<bool(Value)> outlives)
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

  BlockCode finish() && {
    for (std::int32_t index = 0; index < std::ssize(code_.instructions); ++index) {
      Instruction& instruction = code_.instructions[index];
      // A conversion may read and write at different paces, so it never works in place.
      const bool in_place = instruction.kind == Kind::loop || instruction.kind == Kind::where;
      const DType dtype = variables_[instruction.out].dtype;
      const std::array reads{instruction.a, instruction.b, instruction.condition};
      for (const std::int32_t read : reads) {
        if (in_place && variables_[read].dtype == dtype && !variables_[read].is_scalar) {
          release(variables_[read], index);
        }
      }
      instruction.out = place(variables_[instruction.out]);
      for (const std::int32_t read : reads) {
        release(variables_[read], index);
      }
      instruction.a = variables_[reads[0]].place;
      instruction.b = variables_[reads[1]].place;
      instruction.condition = variables_[reads[2]].place;
    }
    return std::move(code_);
  }

 private:
  struct Variable {
    DType dtype;
    bool is_scalar = false;
    /// Whether it is an operand whose memory a result may take.
    bool is_donated = false;
    std::int32_t place = kNone;
    std::int32_t result = kNone;
    std::int32_t last_read = kNone;
    /// For a half type, the same value in float32.
    std::int32_t widened = kNone;
  };

  std::int32_t add_variable(const Variable& variable) {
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
                                    .place = static_cast<std::int32_t>(code_.operands.size())});
      code_.operands.push_back({value, is_scalar});
    }
    return entry->second;
  }

  std::int32_t array(Value value) { return variable_of(value, false); }

  std::int32_t scalar_or_array(Value value) {
    return variable_of(value, size_of(program_.specs[value]) == 1 && !is_single_);
  }

  /// Returns the variable that the instruction writes.
  std::int32_t emit(Instruction instruction, const Variable& out, int cost = 1) {
    for (const std::int32_t read : {instruction.a, instruction.b, instruction.condition}) {
      variables_[read].last_read = static_cast<std::int32_t>(code_.instructions.size());
    }
    instruction.out = add_variable(out);
    code_.instructions.push_back(instruction);
    code_.cost += cost;
    return instruction.out;
  }

  static Instruction reading(Kind kind, std::int32_t a, std::int32_t b, std::int32_t condition) {
    Instruction instruction;
    instruction.kind = kind;
    instruction.a = a;
    instruction.b = b;
    instruction.condition = condition;
    return instruction;
  }

  std::int32_t converted(std::int32_t from, DType dtype) {
    const bool is_scalar = variables_[from].is_scalar;
    Instruction instruction =
        reading(is_scalar ? Kind::scalar_conversion : Kind::conversion, from, from, from);
    instruction.conversion =
        cpu::kernels().conversion->convert[index_of(dtype)][index_of(variables_[from].dtype)];
    return emit(instruction, {.dtype = dtype, .is_scalar = is_scalar});
  }

  std::int32_t widened(std::int32_t half) {
    if (variables_[half].widened == kNone) {
      const std::int32_t wide = converted(half, float32);
      variables_[half].widened = wide;
    }
    return variables_[half].widened;
  }

  /// Half types go through float32 and are rounded after each step, as they are eagerly.
  std::int32_t computed(std::size_t formula, const Program::Values& inputs, DType dtype) {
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
    Instruction instruction = reading(Kind::loop, a, b, a);
    instruction.loop = cpu::loop(formula, variables_[a].dtype, form);
    const std::int32_t out = emit(instruction, {.dtype = is_half(dtype) ? float32 : dtype},
                                  formula::kDescriptions[formula].cost);
    return is_half(dtype) ? converted(out, dtype) : out;
  }

  std::int32_t chosen(const Program::Values& inputs, DType dtype) {
    const std::int32_t condition = array(inputs[0]);
    const std::int32_t a = scalar_or_array(inputs[1]);
    const std::int32_t b = scalar_or_array(inputs[2]);
    Instruction instruction = reading(Kind::where, a, b, condition);
    instruction.a_is_scalar = variables_[a].is_scalar;
    instruction.b_is_scalar = variables_[b].is_scalar;
    instruction.where = cpu::kernels().copy->where[cpu::width_index(dtype)];
    return emit(instruction, {.dtype = dtype});
  }

  std::int32_t first_register() const {
    return static_cast<std::int32_t>(code_.operands.size() + code_.results.size());
  }

  /// Frees the place of a variable if instruction `index` is the last to read it.
  void release(Variable& variable, std::int32_t index) {
    if (variable.last_read != index) {
      return;
    }
    variable.last_read = kNone;
    if (variable.is_donated) {
      donors_[index_of(variable.dtype)].push_back(variable.place);
    } else if (variable.place >= first_register()) {
      free_registers_.push_back(variable.place);
    }
  }

  /// The place freed last is taken first, since it is the likeliest to be in the cache.
  std::int32_t place(Variable& variable) {
    const auto take_last = [](std::vector<std::int32_t>& places) {
      const std::int32_t last = places.back();
      places.pop_back();
      return last;
    };
    if (variable.result != kNone) {
      if (std::vector<std::int32_t>& donors = donors_[index_of(variable.dtype)]; !donors.empty()) {
        code_.results[variable.result].donor = take_last(donors);
      }
      variable.place = static_cast<std::int32_t>(code_.operands.size()) + variable.result;
    } else if (free_registers_.empty()) {
      variable.place = first_register() + code_.register_count++;
    } else {
      variable.place = take_last(free_registers_);
    }
    return variable.place;
  }

  const Program& program_;
  const Shape& shape_;
  /// With one element in all, a scalar is an array like any other.
  bool is_single_ = std::ranges::all_of(shape_, [](std::int64_t size) { return size == 1; });
  absl::FunctionRef<bool(Value)> outlives_;
  BlockCode code_;
  std::vector<Variable> variables_;
  /// By value, and by whether it is read as a scalar.
  absl::flat_hash_map<std::pair<Value, bool>, std::int32_t> by_value_;
  std::vector<std::int32_t> free_registers_;
  std::array<std::vector<std::int32_t>, kDTypeCount> donors_;
};

}  // namespace

void BlockCode::run(std::byte* const* places, std::int64_t count) const {
  for (const Instruction& next : instructions) {
    if (next.kind == Kind::loop) [[likely]] {
      next.loop(places[next.out], places[next.a], places[next.b], count);
    } else if (next.kind == Kind::where) {
      next.where(places[next.out], places[next.condition], places[next.a], next.a_is_scalar,
                 places[next.b], next.b_is_scalar, count);
    } else {
      next.conversion(places[next.out], places[next.a], next.kind == Kind::conversion ? count : 1);
    }
  }
}

BlockCode lowered(const Program& program, std::span<const std::int32_t> steps,
                  absl::FunctionRef<bool(Value)> outlives) {
  Lowering lowering(program, program.specs[program.steps[steps[0]].outputs[0]].shape, outlives);
  for (const std::int32_t index : steps) {
    lowering.add(program.steps[index]);
  }
  return std::move(lowering).finish();
}

}  // namespace tendril::detail::fusion
