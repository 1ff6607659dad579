#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "executable/executable.hpp"
#include "program.hpp"

namespace tendril::detail {

/// Whether a recording or a monitor is active on this thread.
bool is_every_call_seen();

/// A Program that runs as an Executable whenever no transform has a part in the call. It is
/// optimised the first time that happens. Threads may share it.
class Routine {
 public:
  explicit Routine(Program program)
      : program_(std::make_shared<const Program>(std::move(program))),
        has_effects_(program_->has_effects()) {}

  const Program& program() const { return *program_; }
  bool has_effects() const { return has_effects_; }
  const Executable& executable() const;

  /// `inputs` must have the recorded specs.
  Tensors run(const Tensors& inputs, Effects effects = Effects::keep) const;

 private:
  std::shared_ptr<const Program> program_;
  bool has_effects_;
  mutable std::once_flag optimised_;
  mutable std::optional<Executable> executable_;
};

}  // namespace tendril::detail
