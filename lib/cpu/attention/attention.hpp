#pragma once

#include <span>

#include <tendril/backend/attention_attributes.hpp>

#include "base/array_view.hpp"

// The kernels of the two primitives that backend::AttentionAttributes describes.

namespace tendril::detail::cpu {

void attend(std::span<const ArrayView> outputs, std::span<const ArrayView> inputs,
            const backend::AttentionAttributes& attributes);

void attend_backward(std::span<const ArrayView> outputs, std::span<const ArrayView> inputs,
                     const backend::AttentionAttributes& attributes);

}  // namespace tendril::detail::cpu
