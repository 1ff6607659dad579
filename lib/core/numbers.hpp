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

/// The same, where a complex dtype stays too.
inline DType inexact_dtype(DType dtype) {
  return is_complex(dtype) ? dtype : floating_dtype(dtype);
}

/// The complex dtype that holds that.
inline DType complex_dtype(DType dtype) {
  return tendril::result_type(inexact_dtype(dtype), complex64);
}

/// The dtype that values of a floating `dtype` are computed in: float32 for the half types.
constexpr DType working_dtype(DType dtype) {
  return dtype == float16 || dtype == bfloat16 ? float32 : dtype;
}

/// Whether a number, truncated, lies below, within or above the range of an integer `dtype`.
std::partial_ordering compare_with_range(Scalar number, DType dtype);

/// Throws ValueError in the name of `op` if `dtype` is an integer one that cannot hold the number.
void check_fits(std::string_view op, Scalar number, DType dtype,
                std::string_view remedy = "use a wider dtype");

/// The same, and also if an integer or bool `dtype` would lose the fraction of the number.
void check_holds(std::string_view op, Scalar number, DType dtype);

/// Whether an op between a tensor of `dtype` and the number must compute in float32, because
/// `dtype` is a half type that would round the number.
bool needs_float32(DType dtype, Scalar number);

/// Writes a number as one element of `dtype`.
void store(void* to, DType dtype, Scalar number);

/// The tensor of an operand that is one, moved if it is an rvalue.
inline Tensor take_tensor(Operand operand) {
  if (operand.is_rvalue()) {
    return std::move(const_cast<Tensor&>(operand.tensor()));
  }
  return operand.tensor();
}

}  // namespace tendril::detail
