#pragma once

// Numbers that carry a derivative through the loop of a kernel. They nest for higher orders.

#include <cmath>
#include <concepts>
#include <span>

namespace tendril::detail {

template <class T>
struct Dual {
  Dual(double constant) : value(constant), slope(0) {}
  Dual(T own, T derivative) : value(own), slope(derivative) {}

  friend Dual operator+(const Dual& a, const Dual& b) {
    return {a.value + b.value, a.slope + b.slope};
  }
  friend Dual operator-(const Dual& a, const Dual& b) {
    return {a.value - b.value, a.slope - b.slope};
  }
  friend Dual operator*(const Dual& a, const Dual& b) {
    return {a.value * b.value, a.slope * b.value + a.value * b.slope};
  }
  friend Dual operator/(const Dual& a, const Dual& b) {
    const T ratio = a.value / b.value;
    return {ratio, (a.slope - ratio * b.slope) / b.value};
  }

  T value;
  T slope;
};

/// Input number `input`, for the derivative by the inputs `by`, one for each level of `T`.
template <class T>
T seeded(double value, int input, std::span<const int> by) {
  if constexpr (std::same_as<T, double>) {
    return value;
  } else {
    return {seeded<decltype(T::value)>(value, input, by.subspan(1)), by[0] == input ? 1.0 : 0.0};
  }
}

inline double highest_derivative(double x) { return x; }

template <class T>
double highest_derivative(const Dual<T>& x) {
  return highest_derivative(x.slope);
}

/// Whether adding `term` would leave each part of `total` as it is. NaN counts as that.
inline bool is_negligible(double term, double total) {
  return !(std::abs(term) > 0x1p-55 * std::abs(total));
}

template <class T>
bool is_negligible(const Dual<T>& term, const Dual<T>& total) {
  return is_negligible(term.value, total.value) && is_negligible(term.slope, total.slope);
}

}  // namespace tendril::detail
