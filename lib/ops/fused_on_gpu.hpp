#pragma once

#include <span>

#include <tendril/ops/updates.hpp>

#include "ops/family.hpp"

// Primitives that are there to spare a GPU launches. The public functions call them only on a GPU,
// and elsewhere call the plain ops of their definitions, which jit can fuse with their neighbours.
// These functions dispatch them on any device.

namespace tendril::detail {

/// `labels` are int64.
Tensor fused_crossentropy(const Tensor& logits, const Tensor& labels);

/// Of one real array or more.
Tensor fused_root_of_squares(std::span<const Tensor> arrays, double divisor);
const Primitive& root_of_squares_primitive();

void fused_rounded_update(std::span<Tensor* const> state, const Tensor& gradient,
                          const UpdateScalars& scalars,
                          const backend::UpdateAttributes& attributes);

}  // namespace tendril::detail
