#pragma once

#include "program/program.hpp"

namespace tendril::detail {

/// Makes the program's calls one by one under this thread's transforms, so that every transform
/// applies to it. Throws ShapeError unless `inputs` have the recorded specs.
Tensors replay(const Program& program, Tensors inputs);

/// Runs a call that has `output_count` outputs, and donates its inputs.
Tensors dispatch_all(const backend::Primitive& primitive, Tensors inputs,
                     backend::Attributes attributes, std::size_t output_count);

/// The inputs of a call. Those that were donated are moved.
Tensors take_inputs(const backend::Call& call);

}  // namespace tendril::detail
