#pragma once

#include <cstddef>
#include <optional>

#include <tendril/backend/primitive.hpp>

// The primitives that matter to derivatives alone. On arrays they pass their inputs on.

namespace tendril::detail {

/// Whether it is stop_gradient or the gate of a fence.
bool is_gradient_gate(const backend::Primitive& primitive);

/// For the primitive that carries a custom rule, the position of the first result among its inputs.
std::optional<std::size_t> first_custom_result(const backend::Primitive& primitive);

/// For any of them, the input that is output 0. The other outputs follow it.
inline std::optional<std::size_t> first_passed_input(const backend::Primitive& primitive) {
  return is_gradient_gate(primitive) ? 0 : first_custom_result(primitive);
}

}  // namespace tendril::detail
