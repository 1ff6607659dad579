#pragma once

#include <span>
#include <string_view>

#include <tendril/tensor.hpp>

// What clipping and the optimizers share.

namespace tendril::optim::detail {

/// The dtype in which a floating parameter is updated and its moments are kept.
constexpr DType working_dtype(DType dtype) {
  return dtype == float64 || is_complex(dtype) ? dtype : float32;
}

/// Throws ValueError unless `limit` is above 0.
void require_limit(std::string_view op, std::string_view name, double limit);

/// Throws unless `condition` is a 0-d bool.
void require_condition(std::string_view op, const Tensor& condition);

/// The float64 factor that brings the floating `gradients`, of which there is at least one, within
/// a global norm of `limit`.
Tensor clipping_scale(std::span<const Tensor> gradients, double limit);

}  // namespace tendril::optim::detail
