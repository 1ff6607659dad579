#pragma once

#include <tendril/ops/elementwise.hpp>

namespace tendril {

/// `re + i im`, broadcast: complex128 if they promote to float64, and otherwise complex64.
Tensor complex(Operand re, Operand im);

/// The angle from the positive real axis, from -pi to pi.
Tensor angle(Operand z);

namespace detail {

/// A number as a 0-d tensor that leaves the precision to the tensor that it meets.
Tensor weak_complex(const Tensor& other, double re, double im);

template <ComplexNumber Z>
Tensor weak_complex(const Tensor& other, Z z) {
  return weak_complex(other, z.real(), z.imag());
}

}  // namespace detail

// A `std::complex` beside a tensor is weak, as a real number is.

template <ComplexNumber Z>
Tensor operator+(const Tensor& x, Z z) {
  return x + detail::weak_complex(x, z);
}
template <ComplexNumber Z>
Tensor operator+(Z z, const Tensor& x) {
  return detail::weak_complex(x, z) + x;
}
template <ComplexNumber Z>
Tensor& operator+=(Tensor& x, Z z) {
  return x = x + z;
}

template <ComplexNumber Z>
Tensor operator-(const Tensor& x, Z z) {
  return x - detail::weak_complex(x, z);
}
template <ComplexNumber Z>
Tensor operator-(Z z, const Tensor& x) {
  return detail::weak_complex(x, z) - x;
}
template <ComplexNumber Z>
Tensor& operator-=(Tensor& x, Z z) {
  return x = x - z;
}

template <ComplexNumber Z>
Tensor operator*(const Tensor& x, Z z) {
  return x * detail::weak_complex(x, z);
}
template <ComplexNumber Z>
Tensor operator*(Z z, const Tensor& x) {
  return detail::weak_complex(x, z) * x;
}
template <ComplexNumber Z>
Tensor& operator*=(Tensor& x, Z z) {
  return x = x * z;
}

template <ComplexNumber Z>
Tensor operator/(const Tensor& x, Z z) {
  return x / detail::weak_complex(x, z);
}
template <ComplexNumber Z>
Tensor operator/(Z z, const Tensor& x) {
  return detail::weak_complex(x, z) / x;
}
template <ComplexNumber Z>
Tensor& operator/=(Tensor& x, Z z) {
  return x = x / z;
}

}  // namespace tendril
