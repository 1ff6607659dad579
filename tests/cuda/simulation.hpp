#pragma once

#include <utility>

#include <tendril/tendril.hpp>

namespace tendril::testing {

/// Predators and prey after so many steps of the classical Runge-Kutta method.
inline Tensor populations(const Tensor& rates, const Tensor& start, int steps) {
  const auto slope = [&](const Tensor& y) {
    return stack({y[0] * (rates[0] - rates[1] * y[1]), y[1] * (rates[2] * y[0] - rates[3])});
  };
  const auto step = [&](const Tensor& y) {
    constexpr double kH = 0.01;
    const Tensor k1 = slope(y);
    const Tensor k2 = slope(y + kH / 2 * k1);
    const Tensor k3 = slope(y + kH / 2 * k2);
    const Tensor k4 = slope(y + kH * k3);
    return std::pair(y + kH / 6 * (k1 + 2 * k2 + 2 * k3 + k4), none);
  };
  return scan(step, start, length(steps)).first;
}

}  // namespace tendril::testing
