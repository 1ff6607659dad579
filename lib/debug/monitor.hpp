#pragma once

#include <span>

#include <tendril/backend/interpreter.hpp>

#include "base/thread_state.hpp"
#include "core/evaluate.hpp"

namespace tendril::detail {

/// An interpreter without tracers, which looks at every call of this thread while it exists. The
/// fast paths need no test for it, since they already stand aside for any interpreter.
class Monitor : public Interpreter {
 protected:
  explicit Monitor(const TracerKind& kind) : Interpreter(kind, true) {
    if (const auto* outer = dynamic_cast<Monitor*>(parent())) {
      outermost_ = outer->outermost_;
    }
    outermost_->innermost_ = this;
  }

  ~Monitor() { outermost_->innermost_ = parent(); }

  /// Runs a call. The calls that its definition makes in turn come to the monitors too.
  void pass_on(const backend::Call& call, std::span<Tensor> outputs) const {
    if (parent() != nullptr) {
      backend::dispatch(call, outputs);
      return;
    }
    const ChainScope nested(innermost_);
    evaluate(call, outputs);
  }

 private:
  // The two ends of a run of monitors in the chain. Only the outermost one knows the innermost.
  Monitor* outermost_ = this;
  Interpreter* innermost_ = this;
  ChainScope scope_{this};
};

}  // namespace tendril::detail
