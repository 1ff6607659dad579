#pragma once

#include <span>
#include <string_view>

#include <absl/container/fixed_array.h>

#include "base/fail.hpp"
#include "core/tracer.hpp"

namespace tendril::detail {

/// A call as an interpreter's parent sees it, with that interpreter's tracers unwrapped.
class Unwrapped {
 public:
  /// With `donate`, the value inside a donated tracer is donated in turn.
  [[gnu::always_inline]] Unwrapped(const Interpreter& owner, const backend::Call& outer,
                                   bool donate)
      : owner_(owner), outer_(outer), inputs_(outer.inputs.size()) {
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      const backend::Input input = outer.inputs[i];
      const bool donated = donate && input.donated();
      if (TracerHeader* tracer = own_tracer(owner, *input)) {
        const bool sole = donated && is_sole_owner(*tracer);
        inputs_[i] =
            sole ? backend::Input(std::move(tracer->value)) : backend::Input(tracer->value);
        lent_ = lent_ || sole;
      } else {
        inputs_[i] = donated ? input : backend::Input(*input);
      }
    }
  }

  Unwrapped(const Unwrapped&) = delete;
  Unwrapped& operator=(const Unwrapped&) = delete;

  /// A tracer whose value was overwritten must go with it.
  ~Unwrapped() {
    if (!lent_) {
      return;
    }
    for (const backend::Input& input : outer_.inputs) {
      if (input.donated() && input->defined()) {
        const TracerHeader* tracer = own_tracer(owner_, *input);
        if (tracer != nullptr && !tracer->value.defined()) {
          donor(input) = Tensor();
        }
      }
    }
  }

  backend::Call call() const { return {outer_.primitive, inputs_, outer_.attributes}; }

 private:
  const Interpreter& owner_;
  const backend::Call& outer_;
  absl::FixedArray<backend::Input, 4> inputs_;
  bool lent_ = false;
};

/// Stands in for a missing rule: runs the primitive's definition under `owner`.
inline void expand_definition(Interpreter& owner, std::string_view rule, const backend::Call& call,
                              std::span<Tensor> outputs) {
  if (call.primitive.definition == nullptr) {
    fail<TransformError>(call.primitive.name, ": ", owner.kind().transform, " needs a ", rule,
                         " rule or a definition, and the primitive has neither");
  }
  const ChainScope scope(&owner);
  call.primitive.definition(call, outputs);
}

}  // namespace tendril::detail
