// Elementwise ops on how a number is represented: its sign bit, its neighbours and its parts.

#include "ops/elementwise/family.hpp"

namespace tendril {

using namespace detail;

template <>
constexpr Elementwise detail::OpOf<formula::CopySign>::op = elementwise<formula::CopySign>(
    {kX | kOut, [](Operand d, const Point& at) { return d * (sign(at.x) * sign(at.out)); }});

Tensor copysign(Operand x, Operand y) { return compute(kOpOf<formula::CopySign>, x, y); }

template <>
constexpr Elementwise detail::OpOf<formula::SignBit>::op = step_function<formula::SignBit>();

Tensor signbit(Operand x) { return compute(kOpOf<formula::SignBit>, x); }

template <>
constexpr Elementwise detail::OpOf<formula::NextAfter>::op = elementwise<formula::NextAfter>(kOne);

template <>
constexpr Elementwise detail::OpOf<formula::NextAfterFloat16>::op =
    elementwise<formula::NextAfterFloat16>(kOne);

template <>
constexpr Elementwise detail::OpOf<formula::NextAfterBfloat16>::op =
    elementwise<formula::NextAfterBfloat16>(kOne);

Tensor nextafter(Operand x, Operand y) {
  const DType dtype = floating_dtype(result_type(kOpOf<formula::NextAfter>.name, x, y));
  if (working_dtype(dtype) == dtype) {
    return compute(kOpOf<formula::NextAfter>, x, y);
  }
  broadcast_shape(kOpOf<formula::NextAfter>.name, {x, y});
  return compute(
      dtype == float16 ? kOpOf<formula::NextAfterFloat16> : kOpOf<formula::NextAfterBfloat16>, x,
      y);
}

}  // namespace tendril
