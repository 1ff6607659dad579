#pragma once

#include <tendril/tensor.hpp>

// Elementwise activations. All but `relu` convert integers and bools to the default floating dtype.

namespace tendril {

/// `maximum(x, 0)`, with gradient 0 at 0.
Tensor relu(Operand x);

/// `1 / (1 + exp(-x))`.
Tensor sigmoid(Operand x);

/// `x * sigmoid(x)`, also known as swish.
Tensor silu(Operand x);

/// `log(1 + exp(x))` without overflow.
Tensor softplus(Operand x);

/// `x * (1 + erf(x / sqrt(2))) / 2`, within 4 ulp or 2e-6.
Tensor gelu(Operand x);

/// `x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2`, within 4 ulp or 2e-6: the form of
/// `gelu` that GPT-2 uses, and JAX by default.
Tensor gelu_tanh(Operand x);

}  // namespace tendril
