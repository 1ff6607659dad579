#pragma once

#include <span>

#include <tendril/backend/primitive.hpp>

#include "core/recipe.hpp"

namespace tendril::detail {

/// Sets the spec of each output. Throws if the inputs do not fit the primitive or one another.
void infer(const backend::Call& call, std::span<backend::Spec> outputs);

void evaluate_with_kernel(const backend::Call& call, std::span<Tensor> outputs);

/// The same for a call whose outputs are known to have `specs`.
void evaluate_inferred(const backend::Call& call, std::span<const backend::Spec> specs,
                       std::span<Tensor> outputs);

/// Computes the outputs of a call, and leaves their origins to the caller.
inline void evaluate_elements(const backend::Call& call, std::span<Tensor> outputs) {
  if (call.primitive.shortcut != nullptr) {
    outputs[0] = call.primitive.shortcut(call);
    if (outputs[0].defined()) {
      return;
    }
  }
  evaluate_with_kernel(call, outputs);
}

/// The end of the chain: computes a call whose inputs are all arrays.
inline void evaluate(const backend::Call& call, std::span<Tensor> outputs) {
  for (const backend::Input& input : call.inputs) {
    if (array_of(*input).origin != Origin::data) {
      evaluate_with_constants(call, outputs);
      return;
    }
  }
  evaluate_elements(call, outputs);
}

/// The error for an op that has no meaning for complex numbers, or no kernel.
[[noreturn]] void throw_complex(std::string_view op);

/// The error for an op that a transform cannot follow because its shape depends on the data.
[[noreturn]] void throw_data_dependent(const backend::Primitive& primitive,
                                       std::string_view transform);

}  // namespace tendril::detail
