#include "ops/operands.hpp"

#include <tendril/ops/complex.hpp>
#include <tendril/ops/reduction.hpp>

#include "base/fail.hpp"
#include "core/recipe.hpp"
#include "ops/conversion.hpp"
#include "ops/creation/creation.hpp"

namespace tendril::detail {
namespace {

Scalar only_element(const Tensor& tensor) {
  if (is_floating(tensor.dtype())) {
    return tensor.item<double>();
  }
  return is_signed_integer(tensor.dtype()) ? Scalar(tensor.item<std::int64_t>())
                                           : Scalar(tensor.item<std::uint64_t>());
}

}  // namespace

void check_all_fit(std::string_view op, const Tensor& values, DType dtype,
                   std::string_view remedy) {
  if (!is_integer(dtype) || tendril::result_type(values.dtype(), dtype) == dtype ||
      values.size() == 0) {
    return;
  }
  const ChainScope untraced(nullptr);
  if (values.size() == 1) {
    check_fits(op, only_element(values), dtype, remedy);
    return;
  }
  for (const Tensor& extreme : {min(values), max(values)}) {
    check_fits(op, only_element(extreme), dtype, remedy);
  }
}

DType common_dtype(std::string_view op, std::initializer_list<Operand> operands) {
  DType dtype = bool_;
  for (const Operand operand : operands) {
    dtype = operand.is_tensor() ? tendril::result_type(dtype, checked(op, operand.tensor()).dtype)
                                : dtype;
  }
  for (const Operand operand : operands) {
    dtype = operand.is_tensor() ? dtype : result_type(dtype, operand.number());
  }
  return dtype;
}

Tensor boxed(std::string_view op, Scalar number, DType dtype, Device device) {
  check_fits(op, number, dtype);
  if (device != tendril::cpu) {
    return filled({.value = number, .dtype = dtype, .device = device});
  }
  Tensor box = allocate_host({}, 1, dtype);
  store(array_of(box).memory, dtype, number);
  return box;
}

Tensor as_tensor(std::string_view op, Operand operand, DType dtype, Device device) {
  if (operand.is_tensor()) {
    return promoted(op, operand.tensor(), dtype);
  }
  if (is_complex(dtype)) {
    return complex(as_tensor(op, operand, component_dtype(dtype), device), 0);
  }
  if (dtype == float32 && device != tendril::cpu) {
    return filled_constant({.value = operand.number(), .device = device});
  }
  Tensor box = boxed(op, operand.number(), dtype, device);
  if (dtype == float32) {
    array_of(box).origin = Origin::number;
    array_of(box).number = operand.number().as<double>();
  }
  return box;
}

Tensor as_tensor_beside(std::string_view op, Operand operand, DType dtype, Device device,
                        Operand other) {
  if (dtype != float32 || !other.is_tensor() || !is_floating(checked(op, other.tensor()).dtype) ||
      !is_data(other.tensor())) {
    return as_tensor(op, operand, dtype, device);
  }
  return operand.is_tensor() ? operand.tensor().astype(dtype)
                             : boxed(op, operand.number(), dtype, device);
}

}  // namespace tendril::detail
