#include "program/simplify.hpp"

#include <algorithm>
#include <exception>
#include <numeric>
#include <string>
#include <tuple>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "core/evaluate.hpp"
#include "ops/family.hpp"
#include "program/composite.hpp"
#include "program/steps.hpp"
#include "program/verify.hpp"

namespace tendril::detail {
namespace {

using Step = Program::Step;

constexpr Value kNoValue = -1;

/// All the results of folding are held until the pass ends. Past this, only numbers are folded.
constexpr std::int64_t kFoldedBytes = 16 << 20;

struct Liveness {
  std::vector<bool> values;
  std::vector<bool> steps;
};

/// What the outputs and the effects depend on. A step whose outputs are constants is dead.
Liveness find_live(const Program& program) {
  Liveness live{std::vector<bool>(program.specs.size()), std::vector<bool>(program.steps.size())};
  std::vector<bool> is_constant(program.specs.size());
  for (const auto& [value, constant] : program.constants) {
    is_constant[value] = true;
  }
  for (const Value value : program.outputs) {
    live.values[value] = true;
  }
  const auto is_wanted = [&](Value value) { return live.values[value] && !is_constant[value]; };
  for (std::size_t index = program.steps.size(); index-- > 0;) {
    const Step& step = program.steps[index];
    if (traits_of(step).has_effects || std::ranges::any_of(step.outputs, is_wanted)) {
      live.steps[index] = true;
      for (const Value value : step.inputs) {
        live.values[value] = true;
      }
    }
  }
  return live;
}

void remove_dead(Program& program) {
  const Liveness live = find_live(program);
  std::size_t kept = 0;
  for (std::size_t index = 0; index < program.steps.size(); ++index) {
    if (live.steps[index]) {
      std::swap(program.steps[kept++], program.steps[index]);
    }
  }
  while (program.steps.size() > kept) {
    program.steps.pop_back();
  }
  std::erase_if(program.constants, [&](const auto& entry) { return !live.values[entry.first]; });
}

/// Spares a loop the stacks, and any composite the outputs, that nothing reads.
void prune_composites(Program& program) {
  const Liveness live = find_live(program);
  for (Step& step : program.steps) {
    const CompositeRules* rules = step.primitive->composite;
    if (rules == nullptr || rules->pruned == nullptr) {
      continue;
    }
    Marks wanted;
    for (const Value output : step.outputs) {
      wanted.push_back(live.values[output]);
    }
    step.attributes = rules->pruned(step.attributes.get(), wanted, Effects::keep);
  }
}

/// Hashes and compares steps of a program, given by position, by what they compute.
struct SameWork {
  const Program* program;

  std::size_t operator()(std::size_t index) const {
    const Step& step = program->steps[index];
    return absl::HashOf(step.primitive, step.inputs, step.attributes.get().hash(),
                        hash_field(program->specs[step.outputs[0]].shape));
  }

  bool operator()(std::size_t first, std::size_t second) const {
    const Step& a = program->steps[first];
    const Step& b = program->steps[second];
    return a.primitive == b.primitive && a.inputs == b.inputs &&
           a.outputs.size() == b.outputs.size() && a.attributes.get() == b.attributes.get() &&
           program->specs[a.outputs[0]] == program->specs[b.outputs[0]];
  }
};

/// Takes the steps of a program in order, and keeps those that are new work.
class Simplifier {
 public:
  explicit Simplifier(const Program& program)
      : canonical_(program.specs.size()),
        repeated_(program.specs.size(), kNoValue),
        known_(program.specs.size()) {
    result_.specs = program.specs;
    result_.inputs = program.inputs;
    result_.outputs = program.outputs;
    result_.steps.reserve(program.steps.size());
    std::iota(canonical_.begin(), canonical_.end(), 0);
    for (const auto& [value, constant] : program.constants) {
      canonical_[value] = add_constant(value, constant);
    }
  }

  void add(const Step& recorded) {
    const Primitive& primitive = *recorded.primitive;
    if (primitive.kind == PrimitiveKind::identity) {
      for (std::size_t i = 0; i < recorded.outputs.size(); ++i) {
        canonical_[recorded.outputs[i]] = canonical_[recorded.inputs[i]];
      }
      return;
    }
    if (primitive.kind == PrimitiveKind::pairing) {
      // Twice is never, so a chain of complex arithmetic becomes one of real ops.
      const Value input = canonical_[recorded.inputs[0]];
      if (const auto found = paired_from_.find(input); found != paired_from_.end()) {
        canonical_[recorded.outputs[0]] = found->second;
        return;
      }
      paired_from_.emplace(recorded.outputs[0], input);
    }
    Step& step = result_.steps.emplace_back(Step{
        &primitive, OwnedAttributes(recorded.attributes.get()), recorded.inputs, recorded.outputs});
    for (Value& input : step.inputs) {
      input = canonical_[input];
    }
    if (primitive.kind == PrimitiveKind::barrier) {
      seen_.clear();
    } else if (!traits_of(step).has_effects) {
      simplify_last(step);
    }
  }

  Program finish() && {
    for (Value& output : result_.outputs) {
      output = canonical_[output];
    }
    remove_dead(result_);
    prune_composites(result_);
    return std::move(result_);
  }

 private:
  void simplify_last(Step& step) {
    const bool folds = can_fold(step);
    if (step.primitive->kind == PrimitiveKind::marker) {
      // Each may be updated in place.
      return;
    }
    if (!folds && step.primitive->kind == PrimitiveKind::fill) {
      // Filling again costs less than keeping the memory, and each copy can be updated in place.
      note_filled(step);
      return;
    }
    if (!folds && is_fusible(result_, step)) {
      for (Value& input : step.inputs) {
        input = repeated_[input] == kNoValue ? input : repeated_[input];
      }
    }
    if (const auto [earlier, is_new] = seen_.insert(result_.steps.size() - 1); !is_new) {
      for (std::size_t i = 0; i < step.outputs.size(); ++i) {
        canonical_[step.outputs[i]] = canonical_[result_.steps[*earlier].outputs[i]];
      }
      result_.steps.pop_back();
      return;
    }
    if (folds) {
      fold(step);
    }
    if (step.primitive->kind == PrimitiveKind::broadcast) {
      const Value source = step.inputs[0];
      repeated_[step.outputs[0]] = repeated_[source] == kNoValue ? source : repeated_[source];
    } else if (step.primitive->kind == PrimitiveKind::fill) {
      note_filled(step);
    }
  }

  bool can_fold(const Step& step) const {
    const Primitive& primitive = *step.primitive;
    const auto is_known = [&](Value value) { return known_[value].defined(); };
    if ((primitive.kernel == nullptr && primitive.shortcut == nullptr) ||
        primitive.kind == PrimitiveKind::marker || !std::ranges::all_of(step.inputs, is_known)) {
      return false;
    }
    // A device reports bad inputs later, when nothing here could catch the error.
    const auto is_on_device = [&](Value value) { return known_[value].device() != tendril::cpu; };
    if (!is_view(primitive) && std::ranges::any_of(step.inputs, is_on_device)) {
      return false;
    }
    const std::int64_t bytes = output_bytes(result_, step);
    return bytes <= (folded_bytes_ < kFoldedBytes ? kSmallBytes : std::int64_t{sizeof(double)});
  }

  void fold(const Step& step) {
    std::vector<Input> inputs;
    inputs.reserve(step.inputs.size());
    for (const Value value : step.inputs) {
      inputs.emplace_back(known_[value]);
    }
    Tensors outputs(step.outputs.size());
    try {
      const ChainScope untraced(nullptr);
      evaluate_elements({*step.primitive, inputs, step.attributes.get()}, outputs);
    } catch (const std::exception&) {
      // The step stays, and throws in its turn at each run.
      return;
    }
    folded_bytes_ += output_bytes(result_, step);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      canonical_[step.outputs[i]] =
          add_constant(step.outputs[i], with_origin(std::move(outputs[i]), Origin::data));
    }
  }

  void note_filled(const Step& step) {
    const auto& full = step.attributes.get().as<backend::FullAttributes>();
    if (full.device != tendril::cpu) {
      return;
    }
    const auto value = static_cast<Value>(result_.specs.size());
    result_.specs.push_back({.dtype = full.dtype});
    repeated_.push_back(kNoValue);
    known_.emplace_back();
    repeated_[step.outputs[0]] = add_constant(value, boxed("full", full.value, full.dtype, {}));
  }

  /// Returns `value`, or an earlier one that is the same number.
  Value add_constant(Value value, const Tensor& constant) {
    const ArrayHeader& array = array_of(constant);
    // The owner of foreign memory may change it between calls.
    if (array.storage->has(Header::kWritable)) {
      if (array.size == 1 && array.has(Header::kHost)) {
        const std::string bytes(reinterpret_cast<const char*>(array.data()), itemsize(array.dtype));
        const auto [entry, is_new] = numbers_.try_emplace({bytes, array.dtype, array.rank}, value);
        if (!is_new) {
          return entry->second;
        }
      }
      known_[value] = constant;
    }
    result_.constants.emplace_back(value, constant);
    return value;
  }

  Program result_;
  /// The value that stands for each recorded one.
  std::vector<Value> canonical_;
  /// The smaller value that each one is a broadcast of, if any.
  std::vector<Value> repeated_;
  /// The constants that may be folded.
  Tensors known_;
  absl::flat_hash_map<Value, Value> paired_from_;
  std::int64_t folded_bytes_ = 0;
  absl::flat_hash_map<std::tuple<std::string, DType, std::uint8_t>, Value> numbers_;
  /// The steps since the last barrier.
  absl::flat_hash_set<std::size_t, SameWork, SameWork> seen_{0, SameWork{&result_},
                                                             SameWork{&result_}};
};

}  // namespace

Program simplified(const Program& program) {
  const std::vector<bool> is_live = find_live(program).steps;
  Simplifier simplifier(program);
  for (std::size_t index = 0; index < program.steps.size(); ++index) {
    if (is_live[index]) {
      simplifier.add(program.steps[index]);
    }
  }
  return verified("simplify", std::move(simplifier).finish());
}

}  // namespace tendril::detail
