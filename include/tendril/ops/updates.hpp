#pragma once

#include <span>

#include <tendril/backend/update_attributes.hpp>
#include <tendril/tensor.hpp>

// The fused ops behind `optim`.

namespace tendril::detail {

/// The 0-d inputs of an update, as `backend::UpdateAttributes` describes them. Only Adam reads
/// `count`, and `scale` may be undefined.
struct UpdateScalars {
  Tensor rate;
  Tensor count;
  Tensor scale;
};

/// Replaces a parameter and its moments by their next values, in their own memory where nothing
/// else refers to it. One tensor takes a step of plain SGD, two one with momentum, and three one of
/// Adam. All stay defined if it throws.
void apply_update(std::span<Tensor* const> state, const Tensor& gradient,
                  const UpdateScalars& scalars, const backend::UpdateAttributes& attributes);

/// The same for a parameter of a half type. After its float32 moments comes its remainder, which is
/// what rounding has so far taken from it. All have one shape, and the gradient may be float32.
void apply_rounded_update(std::span<Tensor* const> state, const Tensor& gradient,
                          const UpdateScalars& scalars,
                          const backend::UpdateAttributes& attributes);

/// The floating `x` times a float64 `scale`, which may be too small for the dtype of `x`.
Tensor scaled_down(const Tensor& x, const Tensor& scale);

}  // namespace tendril::detail
