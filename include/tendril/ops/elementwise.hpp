#pragma once

#include <optional>
#include <utility>

#include <tendril/tensor.hpp>

// Operands broadcast against each other and are promoted to one dtype; any of them may be a C++
// number. Shapes that do not broadcast are a ShapeError, and a dtype without the op a DTypeError.

namespace tendril {

/// Integers wrap around. On bools, `add` is logical or and `multiply` is logical and.
Tensor add(Operand x, Operand y);
Tensor subtract(Operand x, Operand y);
Tensor multiply(Operand x, Operand y);
/// True division: integers give the default floating dtype.
Tensor divide(Operand x, Operand y);
/// Rounds towards minus infinity. An integer divided by zero gives 0.
Tensor floor_divide(Operand x, Operand y);
/// Has the sign of `y`, as in Python. An integer divided by zero gives 0.
Tensor remainder(Operand x, Operand y);
/// `x` to the power `y`; `pow(0, 0)` is 1. An integer to a negative power is floating if `y` is a
/// C++ number, and a ValueError if `y` is an integer tensor, unless the base is 1 or -1.
Tensor pow(Operand x, Operand y);
/// `x`, `-x`, the magnitude, the sign as -1, 0 or 1, `x * x` and `1 / x`.
Tensor positive(Operand x);
Tensor negative(Operand x);
Tensor abs(Operand x);
Tensor sign(Operand x);
Tensor square(Operand x);
Tensor reciprocal(Operand x);

/// NaN propagates, and a tie shares the gradient evenly.
Tensor maximum(Operand x, Operand y);
Tensor minimum(Operand x, Operand y);

/// A bound of `clip`: a tensor, a number or `none`.
class Bound {
 public:
  Bound(None) {}

  template <std::convertible_to<Operand> T>
  Bound(const T& value) : value_(value) {}

  const std::optional<Operand>& get() const { return value_; }

 private:
  std::optional<Operand> value_;
};

/// `minimum(maximum(x, low), high)`.
Tensor clip(Operand x, Bound low = none, Bound high = none);

/// Round down, up and towards zero. Integers are unchanged.
Tensor floor(Operand x);
Tensor ceil(Operand x);
Tensor trunc(Operand x);
/// Halves go to the even neighbour.
Tensor round(Operand x);

/// For a real `x`, `real` and `conj` give `x`, and `imag` gives zeros like it.
Tensor real(Operand x);
Tensor imag(Operand x);
Tensor conj(Operand x);

// From here to `nextafter`, integers and bools are converted to the default floating dtype.

/// Exponentials and logarithms. `expm1` is `exp(x) - 1` and `log1p` is `log(1 + x)`, both accurate
/// near 0.
Tensor exp(Operand x);
Tensor expm1(Operand x);
Tensor log(Operand x);
Tensor log1p(Operand x);
Tensor log2(Operand x);
Tensor log10(Operand x);
/// `log(exp(x) + exp(y))` without overflow.
Tensor logaddexp(Operand x, Operand y);
/// The square root, which is NaN for a negative real `x`.
Tensor sqrt(Operand x);
/// `sqrt(x * x + y * y)` without overflow or underflow, and with gradient 0 at the origin.
Tensor hypot(Operand x, Operand y);

/// Trigonometric functions and their inverses, in radians.
Tensor sin(Operand x);
Tensor cos(Operand x);
Tensor tan(Operand x);
Tensor asin(Operand x);
Tensor acos(Operand x);
Tensor atan(Operand x);
/// The angle of the point (x, y), from -pi to pi.
Tensor atan2(Operand y, Operand x);

/// Hyperbolic functions and their inverses.
Tensor sinh(Operand x);
Tensor cosh(Operand x);
Tensor tanh(Operand x);
Tensor asinh(Operand x);
Tensor acosh(Operand x);
Tensor atanh(Operand x);

/// The error function and its inverse.
Tensor erf(Operand x);
Tensor erfinv(Operand x);
/// The logarithm of the magnitude of the gamma function.
Tensor lgamma(Operand x);

/// The magnitude of `x` with the sign bit of `y`.
Tensor copysign(Operand x, Operand y);
/// The neighbour of `x` on the side of `y` in the promoted dtype, or `y` if they are equal.
Tensor nextafter(Operand x, Operand y);

/// These give bools. A number outside an integer dtype's range compares by its true value.
Tensor equal(Operand x, Operand y);
Tensor not_equal(Operand x, Operand y);
Tensor less(Operand x, Operand y);
Tensor less_equal(Operand x, Operand y);
Tensor greater(Operand x, Operand y);
Tensor greater_equal(Operand x, Operand y);
Tensor isnan(Operand x);
Tensor isinf(Operand x);
Tensor isfinite(Operand x);
/// True for -0 too, and for a NaN whose sign bit is set.
Tensor signbit(Operand x);

/// These take anything but zero as true.
Tensor logical_and(Operand x, Operand y);
Tensor logical_or(Operand x, Operand y);
Tensor logical_xor(Operand x, Operand y);
Tensor logical_not(Operand x);

/// `x` where `condition` is not zero, and `y` elsewhere.
Tensor where(Operand condition, Operand x, Operand y);

/// For integers and bools.
Tensor bitwise_and(Operand x, Operand y);
Tensor bitwise_or(Operand x, Operand y);
Tensor bitwise_xor(Operand x, Operand y);
Tensor bitwise_invert(Operand x);
/// A shift by the dtype's width or more gives 0.
Tensor bitwise_left_shift(Operand x, Operand y);
/// A shift by the dtype's width or more gives 0, or -1 for a negative `x`.
Tensor bitwise_right_shift(Operand x, Operand y);

struct Tolerance {
  double rtol = 1e-5;
  double atol = 1e-8;
  bool equal_nan = false;
};

/// Where `|x - y| <= atol + rtol |y|`. An infinity is close to itself alone.
Tensor isclose(Operand x, Operand y, const Tolerance& tolerance = {});

/// Whether `isclose` holds everywhere.
bool allclose(Operand x, Operand y, const Tolerance& tolerance = {});
bool allclose(Operand x, Operand y, double rtol, double atol = Tolerance{}.atol);

/// Each operator is the function above for the same operation, so `*` multiplies element by element
/// and `^` is exclusive or. They are templates, so that the built-in operator wins where all
/// operands are Static numbers.
template <class = void>
Tensor operator+(Operand x) {
  return positive(x);
}
template <class = void>
Tensor operator-(Operand x) {
  return negative(x);
}
template <class = void>
Tensor operator~(Operand x) {
  return bitwise_invert(x);
}
template <class = void>
Tensor operator+(Operand x, Operand y) {
  return add(x, y);
}
template <class = void>
Tensor operator-(Operand x, Operand y) {
  return subtract(x, y);
}
template <class = void>
Tensor operator*(Operand x, Operand y) {
  return multiply(x, y);
}
template <class = void>
Tensor operator/(Operand x, Operand y) {
  return divide(x, y);
}
template <class = void>
Tensor operator%(Operand x, Operand y) {
  return remainder(x, y);
}
template <class = void>
Tensor operator&(Operand x, Operand y) {
  return bitwise_and(x, y);
}
template <class = void>
Tensor operator|(Operand x, Operand y) {
  return bitwise_or(x, y);
}
template <class = void>
Tensor operator^(Operand x, Operand y) {
  return bitwise_xor(x, y);
}
template <class = void>
Tensor operator<<(Operand x, Operand y) {
  return bitwise_left_shift(x, y);
}
template <class = void>
Tensor operator>>(Operand x, Operand y) {
  return bitwise_right_shift(x, y);
}
template <class = void>
Tensor operator==(Operand x, Operand y) {
  return equal(x, y);
}
template <class = void>
Tensor operator!=(Operand x, Operand y) {
  return not_equal(x, y);
}
template <class = void>
Tensor operator<(Operand x, Operand y) {
  return less(x, y);
}
template <class = void>
Tensor operator<=(Operand x, Operand y) {
  return less_equal(x, y);
}
template <class = void>
Tensor operator>(Operand x, Operand y) {
  return greater(x, y);
}
template <class = void>
Tensor operator>=(Operand x, Operand y) {
  return greater_equal(x, y);
}

/// `x += y` is `x = x + y`: other tensors that share the old value keep it, and so does `x` if the
/// op throws.
inline Tensor& operator+=(Tensor& x, Operand y) { return x = add(std::move(x), y); }
inline Tensor& operator-=(Tensor& x, Operand y) { return x = subtract(std::move(x), y); }
inline Tensor& operator*=(Tensor& x, Operand y) { return x = multiply(std::move(x), y); }
inline Tensor& operator/=(Tensor& x, Operand y) { return x = divide(std::move(x), y); }
inline Tensor& operator%=(Tensor& x, Operand y) { return x = remainder(std::move(x), y); }
inline Tensor& operator&=(Tensor& x, Operand y) { return x = bitwise_and(std::move(x), y); }
inline Tensor& operator|=(Tensor& x, Operand y) { return x = bitwise_or(std::move(x), y); }
inline Tensor& operator^=(Tensor& x, Operand y) { return x = bitwise_xor(std::move(x), y); }

inline Tensor& operator<<=(Tensor& x, Operand y) { return x = bitwise_left_shift(std::move(x), y); }

inline Tensor& operator>>=(Tensor& x, Operand y) {
  return x = bitwise_right_shift(std::move(x), y);
}

}  // namespace tendril
