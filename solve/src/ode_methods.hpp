#pragma once

#include <array>

#include <tendril/solve/ode.hpp>

// One step of each method for ODEs.

namespace tendril::solve::detail {

/// Within a step, y(s) = c0 + s (c1 + (1 - s) (c2 + s (c3 + (1 - s) c4))), for s from 0 to 1.
struct Interpolant {
  Tensor at(const Tensor& s) const {
    return c[0] + s * (c[1] + (1 - s) * (c[2] + s * (c[3] + (1 - s) * c[4])));
  }

  std::array<Tensor, 5> c;
};

struct Attempt {
  /// At the end of the step.
  Tensor y;
  Tensor slope;
  /// An estimate of the error of `y`.
  Tensor error;
  Interpolant inside;
  /// Whether stability, and not accuracy, limits the length of the step.
  Tensor is_stiff;
};

struct Method {
  /// From `y` at `t`, where `f` is `slope`, to `end`. It calls `f` only between those times.
  Attempt (*attempt)(const Field& f, const Tensor& t, const Tensor& end, const Tensor& y,
                     const Tensor& slope);
  /// The error estimate grows as this power of the length of the step.
  int order;
};

Method method_of(Ode choice);

}  // namespace tendril::solve::detail
