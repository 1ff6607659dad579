#include "routine.hpp"

#include <algorithm>

#include "core/counters.hpp"
#include "core/tracer.hpp"

namespace tendril::detail {

bool is_every_call_seen() {
  const Interpreter* level = thread_state().chain;
  while (level != nullptr && !level->sees_every_call()) {
    level = level->parent();
  }
  return level != nullptr;
}

const Executable& Routine::executable() const {
  std::call_once(optimised_, [this] {
    const TimedScope timed("jit", "optimising_seconds");
    const ChainScope outside(nullptr);
    executable_.emplace(program_);
  });
  return *executable_;  // NOLINT(bugprone-unchecked-optional-access): call_once has made it.
}

Tensors Routine::run(const Tensors& inputs, Effects effects) const {
  if ((effects == Effects::skip && has_effects_) || is_every_call_seen() ||
      std::ranges::any_of(inputs, is_tracer)) {
    return program_->run(inputs, effects);
  }
  const Executable& ready = executable();
  const ChainScope outside(nullptr);
  return ready.run(inputs);
}

}  // namespace tendril::detail
