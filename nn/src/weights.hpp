#pragma once

// The weights of a Linear or an Embedding, whether or not they are quantised.

#include <cstdint>
#include <string_view>

#include <tendril/backend/layout.hpp>
#include <tendril/nn/linear.hpp>

namespace tendril::nn::detail {

/// The shape [stack..., in, out], the dtype and the device that the weight has, or had.
backend::Spec weight_spec(const Linear& linear);

/// The size of the input of one example's `linear`, which is a part of `layer`.
std::int64_t in_features(std::string_view layer, const Linear& linear);

}  // namespace tendril::nn::detail
