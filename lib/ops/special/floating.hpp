#pragma once

// What functions that are composed of several floating ops share.

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "ops/creation/creation.hpp"
#include "ops/elementwise/family.hpp"

namespace tendril::detail {

template <std::size_t Count>
struct FloatingOperands {
  /// `found` in the result's dtype. It is a constant if the operands were. See Note [Constants].
  Tensor narrowed(const Tensor& found) const {
    return dtype == float32 && found.dtype() == float64 ? float32_constant(found) * one
                                                        : found.astype(dtype);
  }

  std::array<Tensor, Count> tensors;
  /// Of the result.
  DType dtype;
  /// For float32 that is computed in float64: 1, as data if any operand is.
  Tensor one{};
};

/// The operands in one floating dtype that holds `least`. Throws in the name of `op` if they do not
/// broadcast, or are complex.
template <std::size_t Count>
FloatingOperands<Count> floating_operands(std::string_view op,
                                          std::initializer_list<Operand> operands,
                                          DType least = float32) {
  broadcast_shape(op, operands);
  FloatingOperands<Count> found{{}, floating_dtype(common_dtype(op, operands))};
  const DType working = tendril::result_type(found.dtype, least);
  const Device device = device_of(operands);
  std::ranges::transform(operands, found.tensors.begin(), [&](Operand operand) {
    return operand.is_tensor() && working != found.dtype ? operand.tensor().astype(working)
                                                         : as_tensor(op, operand, working, device);
  });
  if (found.dtype == float32 && working == float64) {
    found.one = as_tensor(op, 1, float32, device);
    for (const Operand operand : operands) {
      if (operand.is_tensor() && is_floating(operand.tensor().dtype())) {
        found.one *= filled_like(operand.tensor(), {}, 1);
      }
    }
  }
  return found;
}

/// The polynomial with these weights, of which the constant comes first.
inline Tensor horner(const Tensor& x, std::span<const double> weights) {
  Tensor total = weights.back() * x;
  for (std::size_t i = weights.size() - 2; i > 0; --i) {
    total = (std::move(total) + weights[i]) * x;
  }
  return std::move(total) + weights[0];
}

inline Tensor horner(const Tensor& x, std::initializer_list<double> weights) {
  return horner(x, std::span(weights));
}

/// `x`, with NaN for its value and its derivatives wherever `is_valid` is false.
inline Tensor nan_unless(const Tensor& is_valid, const Tensor& x) {
  return x * where(is_valid, ones_like(x), NAN);
}

}  // namespace tendril::detail
