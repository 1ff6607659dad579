#pragma once

namespace toy {

/// Registers the module "toy", which offers memory and copies and nothing else.
void register_device();

/// Gives that module kernels for `multiply` and `tanh`.
void register_kernels();

}  // namespace toy
