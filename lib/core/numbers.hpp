#pragma once

#include <compare>
#include <string_view>

#include <tendril/tensor.hpp>

// How C++ numbers, which are weak, meet dtypes.

namespace tendril::detail {

/// The dtype of a number that meets no tensor: bool, int64 or the default floating one.
DType weak_dtype(Scalar number);

/// The dtype of an op between a tensor of `dtype` and a number.
DType result_type(DType dtype, Scalar number);

/// The dtype of an op between two operands. Throws ValueError for an undefined tensor.
DType result_type(std::string_view op, Operand x, Operand y);

/// `dtype` if it is floating, or else the default one.
inline DType floating_dtype(DType dtype) { return is_floating(dtype) ? dtype : default_dtype(); }

/// The dtype that values of a floating `dtype` are computed in: float32 for the half types.
constexpr DType working_dtype(DType dtype) {
  return dtype == float16 || dtype == bfloat16 ? float32 : dtype;
}

/// Whether a number, truncated, lies below, within or above the range of an integer `dtype`.
std::partial_ordering compare_with_range(Scalar number, DType dtype);

/// Throws ValueError in the name of `op` if `dtype` is an integer one that cannot hold the number.
void check_fits(std::string_view op, Scalar number, DType dtype);

/// The same, and also if an integer or bool `dtype` would lose the fraction of the number.
void check_holds(std::string_view op, Scalar number, DType dtype);

/// The same as `check_fits` for each element of a tensor that can be read.
void check_all_fit(std::string_view op, const Tensor& values, DType dtype,
                   std::string_view remedy = "use a wider dtype");

/// Whether an op between a tensor of `dtype` and the number must compute in float32, because
/// `dtype` is a half type that would round the number.
bool needs_float32(DType dtype, Scalar number);

/// Writes a number as one element of `dtype`.
void store(void* to, DType dtype, Scalar number);

/// A number as a 0-d tensor, after `check_fits`.
Tensor boxed(std::string_view op, Scalar number, DType dtype, Device device);

/// An operand, promoted to a tensor of `dtype`. A number goes to `device`. Numbers and integers
/// that become float32 are constants; see Note [Constants] in recipe.hpp.
Tensor as_tensor(std::string_view op, Operand operand, DType dtype, Device device);

/// The same for an operand that is about to meet `other`. Beside data, it is spared a recipe.
Tensor as_tensor_beside(std::string_view op, Operand operand, DType dtype, Device device,
                        Operand other);

/// The tensor of an operand that is one, moved if it is an rvalue.
inline Tensor take_tensor(Operand operand) {
  if (operand.is_rvalue()) {
    return std::move(const_cast<Tensor&>(operand.tensor()));
  }
  return operand.tensor();
}

}  // namespace tendril::detail
