#pragma once

#include <span>

#include <tendril/backend/primitive.hpp>

// Attention in plain ops, with all the scores in memory. It serves forward mode, derivatives
// beyond the first, and devices without the kernels.

namespace tendril::detail {

void define_attention(const backend::Call& call, std::span<Tensor> outputs);
void define_attention_backward(const backend::Call& call, std::span<Tensor> outputs);

}  // namespace tendril::detail
