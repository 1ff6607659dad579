#pragma once

#include <span>

#include <tendril/backend/builtin_attributes.hpp>

#include "base/array_view.hpp"

// All arrays are dense and not empty, and are all float32 or all float64.

namespace tendril::detail::cpu {

/// From [batch, height, width, channels]. The padding counts as minus infinity.
void max_pool(const ArrayView& out, const ArrayView& images,
              const backend::WindowAttributes& windows);

void max_pool_backward(const ArrayView& d_images, const ArrayView& images, const ArrayView& d_out,
                       const backend::WindowAttributes& windows);

/// From x [rows, channels], scale and bias to the result, the mean and the standard deviation.
/// False if a channel's squares left the range of the dtype; then the outputs are of no use.
bool batch_norm(std::span<const ArrayView> outputs, std::span<const ArrayView> inputs, double eps);

/// From the cotangent, x, scale, mean and deviation to the cotangents of x, scale and bias. It
/// gives false likewise.
bool batch_norm_backward(std::span<const ArrayView> outputs, std::span<const ArrayView> inputs,
                         double eps);

/// From x [..., rows, groups, width], and scale and bias [..., 1, groups, width], to the result.
/// `is_done` gets a flag for each example, which is false where `batch_norm` would give false.
void group_norm(std::span<const ArrayView> outputs, std::span<const ArrayView> inputs, double eps,
                std::span<bool> is_done);

/// From the cotangent, x and scale to the cotangents of x, scale and bias, with flags likewise.
void group_norm_backward(std::span<const ArrayView> outputs, std::span<const ArrayView> inputs,
                         double eps, std::span<bool> is_done);

}  // namespace tendril::detail::cpu
