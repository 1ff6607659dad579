#pragma once

#include <tendril/tensor.hpp>

// Activations. All but `relu` convert integers and bools to the default floating dtype.

namespace tendril {

/// `maximum(x, 0)`, with gradient 0 at 0.
Tensor relu(Operand x);

/// `x` where it is above 0, and elsewhere `negative_slope * x`. The slope is 0.01 unless given.
Tensor leaky_relu(Operand x);
Tensor leaky_relu(Operand x, double negative_slope);

/// `x` where it is above 0, and elsewhere `alpha * expm1(x)`. `alpha` is 1 unless given.
Tensor elu(Operand x);
Tensor elu(Operand x, double alpha);

/// The first half of `x` along `axis`, or else along its last, times the sigmoid of the second
/// half. Throws ShapeError if that size is odd.
Tensor glu(Operand x);
Tensor glu(const Tensor& x, Integer axis);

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
