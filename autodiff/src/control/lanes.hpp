#pragma once

#include <string_view>

#include "interpreters/batching.hpp"
#include "program/program.hpp"

// Running a program for only some examples of a batch. `taken` has a bool for each example.

namespace tendril::detail {

/// Throws TransformError if the program has effects, which cannot happen for part of a batch.
void require_no_effects(std::string_view op, const Program& program);

/// The program's outputs, each with the batch axis. One example at least must be taken. The others
/// are given its inputs, so that they cannot fail, loop for ever or spoil a gradient with a NaN.
Tensors run_lanes(const Program& program, Batched inputs, const Tensor& taken);

/// For each pair of tensors, the first's examples where they are taken and the second's elsewhere.
Tensors select_lanes(const Tensor& taken, const Tensors& first, const Tensors& second);

}  // namespace tendril::detail
