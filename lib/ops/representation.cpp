// Elementwise ops on how a number is represented: its sign bit, its neighbours and its parts.

#include "ops/elementwise_family.hpp"

namespace tendril {
namespace detail {
namespace {

constexpr Elementwise kCopySign = elementwise<formula::CopySign>(
    {kX | kOut, [](Operand d, const Point& at) { return d * (sign(at.x) * sign(at.out)); }});

constexpr Elementwise kSignBit = step_function<formula::SignBit>();

constexpr Elementwise kNextAfter = elementwise<formula::NextAfter>(kOne);
constexpr Elementwise kNextAfterFloat16 = elementwise<formula::NextAfterFloat16>(kOne);
constexpr Elementwise kNextAfterBfloat16 = elementwise<formula::NextAfterBfloat16>(kOne);

Tensor unchanged(std::string_view op, Operand x) {
  return as_tensor(op, x, result_type(op, x, x), device_of({x}));
}

}  // namespace

PrimitiveList representation_primitives() {
  return list_primitives<kCopySign, kSignBit, kNextAfter, kNextAfterFloat16, kNextAfterBfloat16>();
}

}  // namespace detail

using namespace detail;

Tensor copysign(Operand x, Operand y) { return compute(kCopySign, x, y); }
Tensor signbit(Operand x) { return compute(kSignBit, x); }
Tensor real(Operand x) { return unchanged("real", x); }
Tensor imag(Operand x) { return zeros_like(unchanged("imag", x)); }
Tensor conj(Operand x) { return unchanged("conj", x); }

Tensor nextafter(Operand x, Operand y) {
  const DType dtype = floating_dtype(result_type(kNextAfter.name, x, y));
  if (working_dtype(dtype) == dtype) {
    return compute(kNextAfter, x, y);
  }
  broadcast_shape(kNextAfter.name, {x, y});
  return compute(dtype == float16 ? kNextAfterFloat16 : kNextAfterBfloat16, x, y);
}

}  // namespace tendril
