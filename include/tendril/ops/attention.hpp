#pragma once

#include <optional>
#include <span>
#include <string_view>

#include <tendril/tensor.hpp>

namespace tendril::detail {

/// Zeroes each attention weight with probability `rate`, which is above 0.
struct WeightDropout {
  double rate;
  Tensor key;
};

/// What is behind `nn::attention`, with errors in the name of `op`.
Tensor attend(std::string_view op, const Tensor& q, const Tensor& k, const Tensor& v,
              std::span<const Tensor> biases, const std::optional<Tensor>& mask, bool causal,
              std::optional<double> scale, const std::optional<WeightDropout>& dropout = {});

}  // namespace tendril::detail
