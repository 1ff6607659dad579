#pragma once

#include <tendril/backend/interpreter.hpp>

namespace tendril::detail {

/// A tensor with a shape, a dtype and a device but no values. An op on it is a TransformError in
/// the words of `kind`, which must be a placeholder's and live as long as the program.
Tensor placeholder(const TracerKind& kind, const backend::Spec& spec);
bool is_placeholder(const TracerKind& kind, const Tensor& tensor);

}  // namespace tendril::detail
