#include "core/numbers.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <ostream>

#include <tendril/ops/reduction.hpp>

#include "core/array.hpp"
#include "core/fail.hpp"
#include "core/recipe.hpp"
#include "cpu/copy.hpp"
#include "ops/conversion.hpp"
#include "ops/creation.hpp"

namespace tendril::detail {

using Kind = Scalar::Kind;

namespace {

void check_range(std::string_view op, Scalar number, DType dtype, std::string_view remedy) {
  if (is_integer(dtype) && std::is_neq(compare_with_range(number, dtype))) {
    fail<ValueError>(op, ": the number ", number, " is out of range for ", dtype, "; ", remedy);
  }
}

Scalar only_element(const Tensor& tensor) {
  if (is_floating(tensor.dtype())) {
    return tensor.item<double>();
  }
  return is_signed_integer(tensor.dtype()) ? Scalar(tensor.item<std::int64_t>())
                                           : Scalar(tensor.item<std::uint64_t>());
}

}  // namespace

DType weak_dtype(Scalar number) {
  if (number.kind() == Kind::floating) {
    return default_dtype();
  }
  return number.kind() == Kind::boolean ? bool_ : int64;
}

DType result_type(DType dtype, Scalar number) {
  const bool number_is_wider =
      dtype == bool_ || (number.kind() == Kind::floating && !is_floating(dtype));
  return number_is_wider ? weak_dtype(number) : dtype;
}

DType result_type(std::string_view op, Operand x, Operand y) {
  if (!x.is_tensor()) {
    return result_type(y.is_tensor() ? checked(op, y.tensor()).dtype : weak_dtype(y.number()),
                       x.number());
  }
  const DType first = checked(op, x.tensor()).dtype;
  return y.is_tensor() ? tendril::result_type(first, checked(op, y.tensor()).dtype)
                       : result_type(first, y.number());
}

std::partial_ordering compare_with_range(Scalar number, DType dtype) {
  const bool is_signed = is_signed_integer(dtype);
  const int value_bits = static_cast<int>(8 * itemsize(dtype)) - (is_signed ? 1 : 0);
  const std::uint64_t highest = ~std::uint64_t{0} >> (64 - value_bits);
  const std::int64_t lowest = is_signed ? -static_cast<std::int64_t>(highest) - 1 : 0;
  bool below = false;
  bool above = false;
  if (number.kind() == Kind::floating) {
    const double whole = std::trunc(number.as<double>());
    if (std::isnan(whole)) {
      return std::partial_ordering::unordered;
    }
    below = whole < static_cast<double>(lowest);
    above = whole >= std::ldexp(1.0, value_bits);
  } else if (number.kind() == Kind::signed_integer && number.as<std::int64_t>() < 0) {
    below = number.as<std::int64_t>() < lowest;
  } else {
    above = number.as<std::uint64_t>() > highest;
  }
  return static_cast<int>(above) <=> static_cast<int>(below);
}

void check_fits(std::string_view op, Scalar number, DType dtype) {
  check_range(op, number, dtype, "use a wider dtype");
}

void check_holds(std::string_view op, Scalar number, DType dtype) {
  check_fits(op, number, dtype);
  const auto value = number.as<double>();
  if (!is_floating(dtype) && std::trunc(value) != value) {
    fail<ValueError>(op, ": a tensor of ", dtype, " cannot hold the number ", number,
                     "; convert the tensor with astype");
  }
}

void check_all_fit(std::string_view op, const Tensor& values, DType dtype,
                   std::string_view remedy) {
  if (!is_integer(dtype) || tendril::result_type(values.dtype(), dtype) == dtype ||
      values.size() == 0) {
    return;
  }
  const ChainScope untraced(nullptr);
  if (values.size() == 1) {
    check_range(op, only_element(values), dtype, remedy);
    return;
  }
  for (const Tensor& extreme : {min(values), max(values)}) {
    check_range(op, only_element(extreme), dtype, remedy);
  }
}

bool needs_float32(DType dtype, Scalar number) {
  if (working_dtype(dtype) == dtype) {
    return false;
  }
  std::uint16_t half = 0;
  float rounded = 0;
  store(&half, dtype, number);
  cpu::convert(&rounded, float32, &half, dtype, 1);
  return rounded != number.as<float>() && !std::isnan(rounded);
}

void store(void* to, DType dtype, Scalar number) {
  const auto convert = [&]<class T>(T value) { cpu::convert(to, dtype, &value, dtype_of<T>, 1); };
  if (dtype == float32) {
    *static_cast<float*>(to) = number.as<float>();
  } else if (dtype == float64) {
    *static_cast<double*>(to) = number.as<double>();
  } else if (number.kind() == Kind::floating) {
    convert(number.as<double>());
  } else if (number.kind() == Kind::signed_integer) {
    convert(number.as<std::int64_t>());
  } else {
    convert(number.as<std::uint64_t>());
  }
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

std::ostream& tendril::operator<<(std::ostream& stream, Scalar number) {
  std::array<char, 32> text{};
  const auto print = [&](auto value) -> std::ostream& {
    std::to_chars(text.data(), text.data() + text.size() - 1, value);
    return stream << text.data();
  };
  switch (number.kind()) {
    case Scalar::Kind::boolean:
      return stream << (number.as<bool>() ? "true" : "false");
    case Scalar::Kind::signed_integer:
      return print(number.as<std::int64_t>());
    case Scalar::Kind::unsigned_integer:
      return print(number.as<std::uint64_t>());
    case Scalar::Kind::floating:
      break;
  }
  return print(number.as<double>());
}
