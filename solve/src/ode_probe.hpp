#pragma once

#include <functional>

#include <tendril/solve/ode.hpp>

// A state at rest has no error, so its steps would grow far too long for its derivatives. A solve
// that is differentiated therefore also controls the error of a probe: the derivative along one
// arbitrary direction of the first state and of all that the function captures.

namespace tendril::solve::detail {

/// The function, with its captures moved along that direction. It is a constant to every derivative
/// by those, and is right only where `amount` is 0.
using MovedField = std::function<Tensor(const Tensor& amount, const Tensor& t, const Tensor& y)>;

/// Empty if `f` has no forward derivative. `f` must outlive the result.
MovedField moved_field(const Field& f, const Tensor& t, const Tensor& y);

/// The direction in which `x` moves.
Tensor direction_of(const Tensor& x, int seed);

}  // namespace tendril::solve::detail
