#include <algorithm>
#include <cmath>

#include <tendril/dtype_info.hpp>

#include "base/fail.hpp"
#include "core/numbers.hpp"

namespace tendril {
namespace {

FloatInfo describe(DType dtype, int fraction_bits, int highest_exponent) {
  const double eps = std::ldexp(1.0, -fraction_bits);
  const double largest = std::ldexp(2 - eps, highest_exponent);
  return {.bits = static_cast<int>(8 * itemsize(dtype)),
          .eps = eps,
          .max = largest,
          .min = -largest,
          .smallest_normal = std::ldexp(1.0, 1 - highest_exponent),
          .dtype = dtype};
}

}  // namespace

FloatInfo finfo(DType dtype) {
  dtype = component_dtype(dtype);
  switch (dtype) {
    case float16:
      return describe(dtype, 10, 15);
    case bfloat16:
      return describe(dtype, 7, 127);
    case float32:
      return describe(dtype, 23, 127);
    case float64:
      return describe(dtype, 52, 1023);
    default:
      detail::fail<DTypeError>("finfo: ", dtype, " is not floating; for integers use iinfo");
  }
}

FloatInfo finfo(const Tensor& x) { return finfo(x.dtype()); }

IntegerInfo iinfo(DType dtype) {
  if (!is_integer(dtype)) {
    detail::fail<DTypeError>("iinfo: ", dtype, " is not an integer; for floating point use finfo");
  }
  const auto bits = static_cast<int>(8 * itemsize(dtype));
  const std::uint64_t all_ones = ~std::uint64_t{0} >> (64 - bits);
  if (is_unsigned_integer(dtype)) {
    return {bits, all_ones, 0, dtype};
  }
  return {bits, all_ones / 2, -static_cast<std::int64_t>(all_ones / 2) - 1, dtype};
}

IntegerInfo iinfo(const Tensor& x) { return iinfo(x.dtype()); }

bool can_cast(DType from, DType to) {
  if (is_integer(from) && has_derivative(to)) {
    return component_dtype(to) == float64 || itemsize(from) < itemsize(component_dtype(to));
  }
  return result_type(from, to) == to;
}

bool can_cast(const Tensor& from, DType to) { return can_cast(from.dtype(), to); }

bool isdtype(DType dtype, DTypeKind kind) {
  switch (kind) {
    case DTypeKind::boolean:
      return dtype == bool_;
    case DTypeKind::signed_integer:
      return is_signed_integer(dtype);
    case DTypeKind::unsigned_integer:
      return is_unsigned_integer(dtype);
    case DTypeKind::integral:
      return is_integer(dtype);
    case DTypeKind::real_floating:
      return is_floating(dtype);
    case DTypeKind::complex_floating:
      return is_complex(dtype);
    case DTypeKind::numeric:
      break;
  }
  return dtype != bool_;
}

bool isdtype(DType dtype, std::initializer_list<DTypeKind> kinds) {
  return std::ranges::any_of(kinds, [dtype](DTypeKind kind) { return isdtype(dtype, kind); });
}

DType detail::promote_all(std::initializer_list<Promotable> operands) {
  DType dtype = bool_;
  for (const Promotable& operand : operands) {
    dtype = tendril::result_type(dtype, operand.dtype.value_or(bool_));
  }
  // Numbers have their say last, since they are weak. The `false` of a dtype changes nothing.
  for (const Promotable& operand : operands) {
    dtype = result_type(dtype, operand.number);
  }
  return dtype;
}

}  // namespace tendril
