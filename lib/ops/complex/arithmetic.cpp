// See Note [Complex numbers]. As in C99, a real operand has no imaginary part, not even a zero that
// could change a sign or meet an infinity.

#include "ops/complex/arithmetic.hpp"

#include <cmath>

#include "ops/complex/parts.hpp"
#include "ops/elementwise/family.hpp"
#include "ops/rare_cases.hpp"

namespace tendril::detail {

using formula::kDescriptions;
using formula::kIndex;

namespace {

Tensor direction_of(const Tensor& z) {
  const Tensor size = abs(z);
  const auto by_angle = [&] { return complex(cos(angle(z)), sin(angle(z))); };
  return where_rarely(isinf(size), by_angle, z / where(size == 0, INFINITY, size));
}

}  // namespace

Tensor compute_complex(std::size_t which, const Tensor& z) {
  switch (which) {
    case kIndex<formula::Negative>:
      return from_parts(-as_parts(z));
    case kIndex<formula::Round>:
      return from_parts(tendril::round(as_parts(z)));
    case kIndex<formula::Square>:
      return z * z;
    case kIndex<formula::Abs>:
      return hypot(real(z), imag(z));
    case kIndex<formula::Sign>:
      return direction_of(z);
    case kIndex<formula::IsNan>:
      return any(isnan(as_parts(z)), -1);
    case kIndex<formula::IsInf>:
      return any(isinf(as_parts(z)), -1);
    case kIndex<formula::IsFinite>:
      return all(isfinite(as_parts(z)), -1);
    default:
      return complex_function(which, {z});
  }
}

Tensor compute_complex(std::size_t which, Operand x, Operand y) {
  const std::string_view op = kDescriptions[which].name;
  broadcast_shape(op, {x, y});
  const DType dtype = result_type(op, x, y);
  const auto converted = [&](Operand given) {
    const bool is_real = !is_complex(result_type(op, given, given));
    return as_tensor(op, given, is_real ? component_dtype(dtype) : dtype, device_of({x, y}));
  };
  const Tensor a = converted(x);
  const Tensor b = converted(y);
  const bool is_mixed = a.dtype() != b.dtype();
  const auto beside_parts = [](const Tensor& t) {
    return is_complex(t.dtype()) ? as_parts(t) : expand_dims(t, -1);
  };
  switch (which) {
    case kIndex<formula::Add>:
      return is_mixed ? complex(real(a) + real(b), imag(a.dtype() == dtype ? a : b))
                      : from_parts(as_parts(a) + as_parts(b));
    case kIndex<formula::Subtract>:
      return is_mixed ? a + -b : from_parts(as_parts(a) - as_parts(b));
    case kIndex<formula::Multiply>:
      return is_mixed ? from_parts(beside_parts(a) * beside_parts(b))
                      : complex_product(a, b, multiply);
    case kIndex<formula::Equal>:
      return (real(a) == real(b)) & (imag(a) == imag(b));
    case kIndex<formula::NotEqual>:
      return ~(a == b);
    default:
      return which == kIndex<formula::Divide> && b.dtype() != dtype
                 ? from_parts(as_parts(a) / beside_parts(b))
                 : complex_function(which, broadcast_arrays({a.astype(dtype), b.astype(dtype)}));
  }
}

}  // namespace tendril::detail
