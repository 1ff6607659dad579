#pragma once

#include "base/array_view.hpp"

namespace tendril::detail::cpu {

/// `matmul` of two bfloat16 operands into float32, by oneDNN with the processor's bfloat16 dot
/// products. Returns false where there are none, or they do not suit the operands; the result is
/// then still to be computed.
bool multiply_bfloat16_in_library(const ArrayView& out, const ArrayView& a, const ArrayView& b);

}  // namespace tendril::detail::cpu
