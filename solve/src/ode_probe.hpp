#pragma once

#include <functional>
#include <optional>

#include <tendril/solve/ode.hpp>

// A state at rest has no error, so its steps would grow far too long for its derivatives. A solve
// that is differentiated therefore also controls the error of a probe: the derivative along one
// arbitrary direction of the first state and of all that the function captures.

namespace tendril::solve::detail {

/// The function, with its captures moved along that direction. It is a constant to every derivative
/// by those, and is right only where `amount` is 0.
using MovedField = std::function<Tensor(const Tensor& amount, const Tensor& t, const Tensor& y)>;

struct Probe {
  MovedField moved;
  /// What it takes in place of a state or a capture that is 0. A first derivative may vanish there
  /// while a second does not, so this is 0 only if no higher derivative is taken.
  Tensor offset;
};

/// Nothing if `f` has no derivatives. `f` must outlive the result.
std::optional<Probe> probe_of(const Field& f, const Tensor& t, const Tensor& y,
                              const Tensor& is_of_higher_order);

Tensor away_from_zero(const Tensor& x, const Tensor& offset);

/// The direction in which `x` moves.
Tensor direction_of(const Tensor& x, int seed);

}  // namespace tendril::solve::detail
