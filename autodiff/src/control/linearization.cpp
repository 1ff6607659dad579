#include "control/linearization.hpp"

#include <algorithm>
#include <cmath>

#include "interpreters/recorder.hpp"
#include "program/replay.hpp"
#include "program/split.hpp"
#include "program/steps.hpp"

namespace tendril::detail {
namespace {

constexpr TracerKind kRecording{.transform = "grad", .has_real_value = false};
constexpr TracerKind kDifferentiating{.transform = "grad", .has_real_value = true};

// Rough times in nanoseconds.

double time_to_store(const Program& program, const Values& values) {
  double time = 0;
  for (const Value value : values) {
    time += 60 + static_cast<double>(bytes_of(program.specs[value])) / 16;
  }
  return time;
}

double time_to_run(const Program& program) {
  double time = 0;
  for (const Program::Step& step : program.steps) {
    const auto bytes = static_cast<double>(output_bytes(program, step));
    if (step.primitive->kind == PrimitiveKind::identity) {
      continue;
    }
    if (step.primitive->composite != nullptr || step.primitive->runs_user_code) {
      return INFINITY;
    }
    if (is_fusible(program, step)) {
      time += 10 + bytes / 8;
    } else if (is_view(*step.primitive)) {
      time += 25;
    } else {
      time += 2 * time_to_store(program, joined_lists(step.inputs, step.outputs));
    }
  }
  return time;
}

/// One way to get the residuals back.
struct Storage {
  /// The inputs from `first_fixed` on, and all that follows from them, are not stored.
  Storage(const Program& all, const Values& residuals, std::size_t first_kept,
          std::size_t first_fixed) {
    Marks changes(first_fixed, true);
    changes.resize(all.inputs.size());
    Marks is_stored = varying_values(all, changes);
    for (const Value input : all.inputs) {
      is_stored[input] = false;
    }
    for (const Value value : residuals) {
      if (is_stored[value]) {
        is_stored[value] = false;
        stored.push_back(value);
      }
    }
    const Marks needed = needed_values(all, stored, residuals, Effects::skip);
    for (std::size_t i = 0; i < all.inputs.size(); ++i) {
      kept.push_back(needed[all.inputs[i]] && i >= first_kept);
      if (needed[all.inputs[i]] && i < first_kept) {
        stored.push_back(all.inputs[i]);
      }
    }
    recall = shared(
        extracted(all, joined_lists(picked(all.inputs, kept), stored), residuals, Effects::skip));
  }

  Marks kept;
  Values stored;
  ProgramPointer recall;
};

}  // namespace

const Linearization& Linearization::of(const Program& program, const Marks& needs,
                                       std::size_t first_kept, std::size_t first_fixed) {
  Memo::Key key;
  key.add(static_cast<std::int64_t>(first_kept));
  key.add(static_cast<std::int64_t>(first_fixed));
  key.add(needs);
  return program.memo.get<Linearization>(
      key, [&] { return Linearization(program, needs, first_kept, first_fixed); });
}

Linearization::Linearization(const Program& program, const Marks& needs, std::size_t first_kept,
                             std::size_t first_fixed)
    : needs_(needs) {
  const auto run_with_tape = [&](const Tensors& inputs) {
    const auto traced = [&](Tensors primals) {
      return replay(program, overlaid(inputs, ListReader(std::move(primals)).next(needs)));
    };
    Tensors outputs = tape_.record(kDifferentiating, traced, picked(inputs, needs));
    return joined_lists(std::move(outputs), tape_.take_residuals());
  };
  const ChainScope untraced(nullptr);
  const Program all = record(kRecording, run_with_tape, program.specs_of(program.inputs)).program;
  active_ = tape_.active_results();
  const Values residuals = part(all.outputs, active_.size());

  // Many small values take longer to store than to compute again from the inputs.
  Storage storage(all, residuals, first_kept, first_fixed);
  if (Storage inputs_alone(all, residuals, first_kept, 0);
      time_to_store(all, inputs_alone.stored) + time_to_run(*inputs_alone.recall) <
      time_to_store(all, storage.stored)) {
    storage = std::move(inputs_alone);
  }
  kept_ = std::move(storage.kept);
  recall_ = std::move(storage.recall);
  forward_ = shared(extracted(all, all.inputs,
                              joined_lists(part(all.outputs, 0, active_.size()), storage.stored),
                              Effects::keep));
}

Tensors Linearization::pull(Tensors residuals, Tensors cotangents, const Tensors& totals) const {
  Tape tape = tape_;
  tape.give_residuals(replay(*recall_, std::move(residuals)));
  return ListReader(std::move(tape).pull_within_rule(std::move(cotangents), picked(totals, needs_)))
      .next(needs_);
}

}  // namespace tendril::detail
