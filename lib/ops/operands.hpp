#pragma once

#include <initializer_list>
#include <string_view>

#include "core/numbers.hpp"

// Numbers and tensors on their way into an op.

namespace tendril::detail {

/// The same as `check_fits` for each element of a tensor that can be read.
void check_all_fit(std::string_view op, const Tensor& values, DType dtype,
                   std::string_view remedy = "use a wider dtype");

/// The dtype that several operands promote to. Numbers have their say last, since they are weak.
DType common_dtype(std::string_view op, std::initializer_list<Operand> operands);

/// A number as a 0-d tensor, after `check_fits`.
Tensor boxed(std::string_view op, Scalar number, DType dtype, Device device);

/// An operand, promoted to a tensor of `dtype`. A number goes to `device`. Numbers and integers
/// that become float32 are constants; see Note [Constants] in core/recipe.hpp.
Tensor as_tensor(std::string_view op, Operand operand, DType dtype, Device device);

/// The same for an operand that is about to meet `other`. Beside data, it is spared a recipe.
Tensor as_tensor_beside(std::string_view op, Operand operand, DType dtype, Device device,
                        Operand other);

}  // namespace tendril::detail
