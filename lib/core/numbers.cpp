#include "core/numbers.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <ostream>

#include "base/fail.hpp"
#include "core/array.hpp"
#include "cpu/layout/copy.hpp"

namespace tendril::detail {

using Kind = Scalar::Kind;

DType weak_dtype(Scalar number) {
  if (number.kind() == Kind::floating) {
    return default_dtype();
  }
  return number.kind() == Kind::boolean ? bool_ : int64;
}

DType result_type(DType dtype, Scalar number) {
  const bool number_is_wider =
      dtype == bool_ || (number.kind() == Kind::floating && !has_derivative(dtype));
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

void check_fits(std::string_view op, Scalar number, DType dtype, std::string_view remedy) {
  if (is_integer(dtype) && std::is_neq(compare_with_range(number, dtype))) {
    fail<ValueError>(op, ": the number ", number, " is out of range for ", dtype, "; ", remedy);
  }
}

void check_holds(std::string_view op, Scalar number, DType dtype) {
  check_fits(op, number, dtype);
  const auto value = number.as<double>();
  if (!has_derivative(dtype) && std::trunc(value) != value) {
    fail<ValueError>(op, ": a tensor of ", dtype, " cannot hold the number ", number,
                     "; convert the tensor with astype");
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
  } else if (is_complex(dtype)) {
    store(to, component_dtype(dtype), number);
    store(static_cast<std::byte*>(to) + itemsize(dtype) / 2, component_dtype(dtype), 0);
  } else if (number.kind() == Kind::floating) {
    convert(number.as<double>());
  } else if (number.kind() == Kind::signed_integer) {
    convert(number.as<std::int64_t>());
  } else {
    convert(number.as<std::uint64_t>());
  }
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
