#pragma once

// One step of an optimizer on one element.

#include <cstddef>
#include <limits>

#include <tendril/backend/update_attributes.hpp>

#include "formulas/formula.hpp"

namespace tendril::detail::formula {

/// What the elements of one update have in common, in their type.
template <class T>
struct UpdateFactors {
  /// The attributes' share. `set_step` gives the rest.
  static UpdateFactors from(const backend::UpdateAttributes& attributes) {
    return {.beta1 = static_cast<T>(attributes.beta1),
            .beta2 = static_cast<T>(attributes.beta2),
            .rest1 = static_cast<T>(1 - attributes.beta1),
            .rest2 = static_cast<T>(1 - attributes.beta2),
            .eps = static_cast<T>(attributes.eps),
            .limit = attributes.limit < static_cast<double>(std::numeric_limits<T>::max())
                         ? static_cast<T>(attributes.limit)
                         : std::numeric_limits<T>::infinity(),
            .penalty = static_cast<T>(attributes.penalty),
            .decay = static_cast<T>(attributes.decay),
            .nesterov = attributes.nesterov};
  }

  /// The corrections are Adam's `1 - beta1^count` and `sqrt(1 - beta2^count)`, or else 1.
  TENDRIL_FORMULA void set_step(T rate, T gradient_scale, T correction1, T correction2) {
    scale = gradient_scale;
    stride = rate * correction2 / correction1;
    decay *= rate;
    eps *= correction2;
  }

  T beta1;
  T beta2;
  T rest1;
  T rest2;
  T eps;
  T limit;
  T penalty;
  T decay;
  bool nesterov;
  T scale = 1;
  T stride = 0;
};

/// A moment whose gradient stays 0 would sink to a subnormal number and, by rounding, stay there.
/// Arithmetic on those is many times slower.
template <Floating V>
TENDRIL_FORMULA V without_subnormals(V x) {
  return select(abs(x) < V(Limits<V>::min()), V(0), x);
}

/// Advances a parameter and its `Count - 1` moments.
template <std::size_t Count, Floating V>
TENDRIL_FORMULA void update(const UpdateFactors<typename V::Element>& factors, V* state,
                            V gradient) {
  gradient = smaller(V(factors.limit), larger(V(-factors.limit), gradient * V(factors.scale)));
  // A weight may be infinite, as in a mask, so it is never multiplied by a decay of 0.
  if (factors.penalty != 0) {
    gradient = fma(V(factors.penalty), state[0], gradient);
  }
  V direction = gradient;
  if constexpr (Count == 2) {
    state[1] = without_subnormals(fma(V(factors.beta1), state[1], gradient));
    direction = factors.nesterov ? fma(V(factors.beta1), state[1], gradient) : state[1];
  } else if constexpr (Count == 3) {
    state[1] = without_subnormals(fma(V(factors.beta1), state[1], V(factors.rest1) * gradient));
    state[2] =
        without_subnormals(fma(V(factors.beta2), state[2], V(factors.rest2) * gradient * gradient));
    direction = state[1] / (sqrt(state[2]) + V(factors.eps));
  }
  V change = V(factors.stride) * direction;
  if (factors.decay != 0) {
    change = fma(V(factors.decay), state[0], change);
  }
  state[0] = state[0] - change;
}

}  // namespace tendril::detail::formula
