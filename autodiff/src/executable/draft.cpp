#include "executable/draft.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace tendril::detail {
namespace {

using cpu::Stage;
using DraftVariable = Draft::Variable;

/// Pairing moves the first instruction to the second, and its operands must live that long.
constexpr std::int32_t kFarthestPair = 16;

struct Staging {
  Stage stage;
  std::int32_t running;
  std::int32_t other;
};

/// The instruction as a stage whose running value is its input number `side`, if it is one.
std::optional<Staging> as_stage(const Draft& draft, const Instruction& instruction,
                                std::size_t side) {
  const DraftVariable& out = draft.variables[instruction.out];
  const std::int32_t running = instruction.in[side];
  const std::int32_t other = instruction.in[1 - side];
  if (instruction.kind != Instruction::Kind::loop || !is_floating(out.dtype) || !out.formula ||
      draft.variables[running].is_scalar) {
    return {};
  }
  const auto staging = [&](Stage with_array, Stage with_scalar) {
    return Staging{draft.variables[other].is_scalar ? with_scalar : with_array, running, other};
  };
  switch (*out.formula) {
    case formula::kIndex<formula::Add>:
      return staging(Stage::add, Stage::add_scalar);
    case formula::kIndex<formula::Subtract>:
      return side == 0 ? staging(Stage::subtract, Stage::subtract_scalar)
                       : staging(Stage::subtract_from, Stage::subtract_from_scalar);
    case formula::kIndex<formula::Multiply>:
    case formula::kIndex<formula::Square>:
      return staging(Stage::multiply, Stage::multiply_scalar);
    case formula::kIndex<formula::Negative>:
      return staging(Stage::negate, Stage::negate);
    default:
      return {};
  }
}

/// Makes `second` do the work of `first` too, which computes its input number `side`.
bool try_to_pair(const Draft& draft, const Instruction& first, Instruction& second,
                 std::size_t side) {
  const std::optional<Staging> head =
      as_stage(draft, first, draft.variables[first.in[0]].is_scalar ? 1 : 0);
  const std::optional<Staging> tail = as_stage(draft, second, side);
  if (!head || !tail || (tail->other == tail->running && tail->stage != Stage::negate)) {
    return false;
  }
  const cpu::PairKernels& pairs = *cpu::kernels().pairs;
  const auto& table = draft.variables[first.out].dtype == float32 ? pairs.float32 : pairs.float64;
  second.kind = Instruction::Kind::pair;
  second.pair = table[static_cast<std::size_t>(head->stage)][static_cast<std::size_t>(tail->stage)];
  second.in = {head->running, head->other,
               tail->stage == Stage::negate ? head->running : tail->other};
  return true;
}

/// The first and the last instruction that read each variable.
struct Reads {
  explicit Reads(const Draft& draft) : first(draft.variables.size(), kNone), last(first) {
    for (std::int32_t index = 0; index < std::ssize(draft.code.instructions); ++index) {
      for (const std::int32_t read : draft.code.instructions[index].in) {
        first[read] = first[read] == kNone ? index : first[read];
        last[read] = index;
      }
    }
  }

  std::vector<std::int32_t> first;
  std::vector<std::int32_t> last;
};

class Placer {
 public:
  explicit Placer(Draft& draft)
      : code_(draft.code), variables_(draft.variables), last_read_(Reads(draft).last) {
    places_.reserve(variables_.size());
    for (const DraftVariable& variable : variables_) {
      places_.push_back(variable.operand);
    }
  }

  void place(std::int32_t index) {
    Instruction& instruction = code_.instructions[index];
    // A conversion changes the dtype, so it never works in place.
    for (const std::int32_t read : instruction.in) {
      if (variables_[read].dtype == variables_[instruction.out].dtype &&
          !variables_[read].is_scalar) {
        release(read, index);
      }
    }
    places_[instruction.out] = take_place(variables_[instruction.out]);
    instruction.out = places_[instruction.out];
    for (std::int32_t& read : instruction.in) {
      release(read, index);
      read = places_[read];
    }
  }

 private:
  std::int32_t first_register() const {
    return static_cast<std::int32_t>(code_.operands.size() + code_.results.size());
  }

  /// Frees the place of a variable if instruction `index` is the last to read it.
  void release(std::int32_t variable, std::int32_t index) {
    if (last_read_[variable] != index) {
      return;
    }
    last_read_[variable] = kNone;
    if (variables_[variable].is_donated) {
      donors_[index_of(variables_[variable].dtype)].push_back(places_[variable]);
    } else if (places_[variable] >= first_register()) {
      free_registers_.push_back(places_[variable]);
    }
  }

  /// The place freed last is taken first, since it is the likeliest to be in the cache.
  std::int32_t take_place(const DraftVariable& variable) {
    std::vector<std::int32_t>& freed =
        variable.result == kNone ? free_registers_ : donors_[index_of(variable.dtype)];
    std::int32_t reused = kNone;
    if (!freed.empty()) {
      reused = freed.back();
      freed.pop_back();
    }
    if (variable.result != kNone) {
      code_.results[variable.result].donor = reused;
      return static_cast<std::int32_t>(code_.operands.size()) + variable.result;
    }
    return reused == kNone ? first_register() + code_.register_count++ : reused;
  }

  BlockCode& code_;
  const std::vector<DraftVariable>& variables_;
  std::vector<std::int32_t> last_read_;
  std::vector<std::int32_t> places_;
  std::vector<std::int32_t> free_registers_;
  std::array<std::vector<std::int32_t>, kDTypeCount> donors_;
};

}  // namespace

void pair_instructions(Draft& draft) {
  std::vector<Instruction>& instructions = draft.code.instructions;
  const Reads reads(draft);
  for (std::int32_t index = 0; index < std::ssize(instructions); ++index) {
    Instruction& first = instructions[index];
    const std::int32_t reader = reads.first[first.out];
    if (draft.variables[first.out].result != kNone || reader != reads.last[first.out] ||
        reader - index > kFarthestPair) {
      continue;
    }
    Instruction& second = instructions[reader];
    if (try_to_pair(draft, first, second, second.in[0] == first.out ? 0 : 1)) {
      first.out = kNone;
    }
  }
  std::erase_if(instructions, [](const Instruction& paired) { return paired.out == kNone; });
}

BlockCode placed(Draft draft) {
  Placer placer(draft);
  for (std::int32_t index = 0; index < std::ssize(draft.code.instructions); ++index) {
    placer.place(index);
  }
  return std::move(draft.code);
}

}  // namespace tendril::detail
