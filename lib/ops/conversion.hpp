#pragma once

#include <string_view>

#include <tendril/backend/primitive.hpp>

// The conversions that ops make without being asked. `astype` is the one that a user asks for.

namespace tendril::detail {

/// `x`, of any other dtype, as a constant in float32. See Note [Constants] in core/recipe.hpp.
Tensor float32_constant(const Tensor& x);

/// `x` in a dtype that `op` has promoted it to. Integers that become float32 are a constant.
/// Throws DTypeError if a rounded constant would become float64.
Tensor promoted(std::string_view op, const Tensor& x, DType dtype);

/// The integers `x`, once they are known to lie in the range of an integer `dtype`. Otherwise it
/// throws ValueError in the name of `op`, with `remedy`; in a recorded program, when that runs.
Tensor within_range(std::string_view op, const Tensor& x, DType dtype, std::string_view remedy);

/// The primitives of `astype`, of `float32_constant` and of a promotion from float32 to float64.
const backend::Primitive& astype_primitive();
const backend::Primitive& float32_constant_primitive();
const backend::Primitive& promotion_primitive();

/// For the last of those.
struct PromotionAttributes {
  std::string_view op;
  bool operator==(const PromotionAttributes&) const = default;
};

}  // namespace tendril::detail
