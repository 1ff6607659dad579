#pragma once

// One step of an optimizer on one element.

#include <cmath>
#include <cstddef>
#include <limits>

#include <tendril/backend/update_attributes.hpp>

#include "formulas/arithmetic.hpp"
#include "formulas/formula.hpp"

namespace tendril::detail::formula {

/// The least second moment of Adam that is kept as it is. It is 0 where `eps` hides the root of any
/// that underflows.
template <class T>
T least_second_moment(double eps) {
  using Limits = std::numeric_limits<T>;
  // The correction of the bias makes the root up to a few hundred times larger.
  return eps * Limits::epsilon() > 256 * std::sqrt(Limits::min()) ? 0 : Limits::min();
}

/// What the elements of one update have in common, in their type.
template <class T>
struct UpdateFactors {
  /// The attributes' share. `set_step` gives the rest.
  static UpdateFactors from(const backend::UpdateAttributes& attributes) {
    return {.beta1 = static_cast<T>(attributes.beta1),
            .beta2 = static_cast<T>(attributes.beta2),
            .rest1 = static_cast<T>(1 - attributes.beta1),
            .rest2 = static_cast<T>(1 - attributes.beta2),
            .root_beta2 = static_cast<T>(std::sqrt(attributes.beta2)),
            .root_rest2 = static_cast<T>(std::sqrt(1 - attributes.beta2)),
            .least_second = least_second_moment<T>(attributes.eps),
            .eps = static_cast<T>(attributes.eps),
            .limit = attributes.limit < static_cast<double>(std::numeric_limits<T>::max())
                         ? static_cast<T>(attributes.limit)
                         : std::numeric_limits<T>::infinity(),
            .penalty = static_cast<T>(attributes.penalty),
            .decay = static_cast<T>(attributes.decay),
            .has_penalty = attributes.penalty != 0,
            .nesterov = attributes.nesterov};
  }

  /// The corrections are Adam's `1 - beta1^count` and `sqrt(1 - beta2^count)`, or else 1.
  TENDRIL_FORMULA void set_step(T rate, double gradient_scale, T correction1, T correction2) {
    if (gradient_scale < std::numeric_limits<T>::min()) {
      prescale = std::numeric_limits<T>::min();
      gradient_scale /= prescale;
    }
    scale = static_cast<T>(gradient_scale);
    stride = rate * correction2 / correction1;
    decay *= rate;
    has_decay = decay != 0;
    eps *= correction2;
  }

  bool are_usual() const { return prescale == 1 && least_second == 0; }

  T beta1;
  T beta2;
  T rest1;
  T rest2;
  T root_beta2;
  T root_rest2;
  T least_second;
  T eps;
  T limit;
  T penalty;
  T decay;
  // A test of a bool leaves the floating-point units to the formula.
  bool has_penalty;
  bool nesterov;
  /// The two factors of the gradient, whose product may be too small for `T`.
  T prescale = 1;
  T scale = 1;
  T stride = 0;
  bool has_decay = false;
};

/// A moment whose gradient stays 0 would sink to a subnormal number and, by rounding, stay there.
/// Arithmetic on those is many times slower.
template <Floating V>
TENDRIL_FORMULA V without_subnormals(V x) {
  return select(abs(x) < V(Limits<V>::min()), V(0), x);
}

template <Floating V>
TENDRIL_FORMULA V plain_second_moment(const UpdateFactors<typename V::Element>& factors, V before,
                                      V gradient) {
  return fma(V(factors.beta2), before, V(factors.rest2) * gradient * gradient);
}

/// Advances Adam's second moment, and gives the divisor of the first. A moment that does not fit
/// the type is kept as minus its square root, which does.
template <Floating V>
TENDRIL_FORMULA V advance_second_moment(const UpdateFactors<typename V::Element>& factors,
                                        V& moment, V gradient) {
  const V before = moment;
  const V square = plain_second_moment(factors, before, gradient);
  moment = without_subnormals(square);
  V divisor = sqrt(moment) + V(factors.eps);
  const auto out_of_range =
      before < 0 || square > Limits<V>::max() || square < V(factors.least_second);
  if (any(out_of_range)) {
    const V previous = select(before < 0, -before, sqrt(abs(before)));
    const V root = Hypot{}(V(factors.root_beta2) * previous, V(factors.root_rest2) * gradient);
    const auto fits = root * root >= Limits<V>::min() && root * root <= Limits<V>::max();
    moment = select(out_of_range, select(fits, root * root, without_subnormals(-root)), moment);
    divisor = select(out_of_range, root + V(factors.eps), divisor);
    // Without an eps, a weight that has had no gradient stays where it is.
    divisor = select(divisor == 0, V(Limits<V>::infinity()), divisor);
  }
  return divisor;
}

/// Advances a parameter and its `Count - 1` moments.
///
/// With `Usual` it needs fewer registers. It then requires `factors.are_usual()`, and gives false
/// for a moment that is out of range, where the state must be discarded.
template <std::size_t Count, bool Usual = false, Floating V>
TENDRIL_FORMULA bool update(const UpdateFactors<typename V::Element>& factors, V* state,
                            V gradient) {
  bool in_range = true;
  gradient = (Usual ? gradient : gradient * V(factors.prescale)) * V(factors.scale);
  gradient = smaller(V(factors.limit), larger(V(-factors.limit), gradient));
  // A weight may be infinite, as in a mask, so it is never multiplied by a decay of 0.
  if (factors.has_penalty) {
    gradient = fma(V(factors.penalty), state[0], gradient);
  }
  V direction = gradient;
  if constexpr (Count == 2) {
    state[1] = without_subnormals(fma(V(factors.beta1), state[1], gradient));
    direction = factors.nesterov ? fma(V(factors.beta1), state[1], gradient) : state[1];
  } else if constexpr (Count == 3) {
    const V first = fma(V(factors.beta1), state[1], V(factors.rest1) * gradient);
    state[1] = without_subnormals(first);
    if constexpr (Usual) {
      const V square = plain_second_moment(factors, state[2], gradient);
      in_range = !any(state[2] < 0 || square > Limits<V>::max());
      state[2] = select(square < V(Limits<V>::min()), V(0), square);
      direction = first / (sqrt(state[2]) + V(factors.eps));
    } else {
      direction = first / advance_second_moment(factors, state[2], gradient);
    }
  }
  V change = V(factors.stride) * direction;
  if (factors.has_decay) {
    change = fma(V(factors.decay), state[0], change);
  }
  state[0] = state[0] - change;
  return in_range;
}

}  // namespace tendril::detail::formula
