#pragma once

#include <tendril/tensor.hpp>

namespace toy {

/// Registers the module "toy", which offers memory and copies and nothing else.
void register_device();

/// Gives that module kernels for `multiply` and `tanh`.
void register_kernels();

/// x / (1 + |x|), as a primitive of its own. Throws DTypeError unless `x` is float32 or float64.
tendril::Tensor softsign(const tendril::Tensor& x);

}  // namespace toy
