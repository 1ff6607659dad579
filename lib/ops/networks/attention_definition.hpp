#pragma once

#include <span>

#include <tendril/backend/primitive.hpp>
#include <tendril/ops/attention.hpp>

// Attention in plain ops, with all the scores in memory. It serves forward mode, derivatives
// beyond the first, dropout, and devices without the kernels.

namespace tendril::detail {

void define_attention(const backend::Call& call, std::span<Tensor> outputs);
void define_attention_backward(const backend::Call& call, std::span<Tensor> outputs);

Tensor attention_with_dropout(const backend::Call& call, const WeightDropout& dropout);

}  // namespace tendril::detail
