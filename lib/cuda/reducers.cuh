#pragma once

// A reducer lifts elements to states, combines states in any order, and finishes a state.

#include <cstdint>
#include <limits>

#include "cuda/value.cuh"
#include "formulas/arithmetic.hpp"

namespace tendril::detail::gpu {

template <class F, class Wide>
struct Folding {
  using Element = Wide;
  using State = Wide;

  __device__ static State lift(Wide x, std::int64_t /*position*/) { return x; }
  __device__ static Wide finish(State state) { return state; }
  __device__ State operator()(State a, State b) const {
    return F{}(Value<Wide>(a), Value<Wide>(b)).value;
  }
};

template <class Wide>
struct Sum : Folding<formula::Add, Wide> {
  __device__ static Wide identity() { return 0; }
};

template <class Wide>
struct Product : Folding<formula::Multiply, Wide> {
  __device__ static Wide identity() { return 1; }
};

template <class Wide>
struct Max : Folding<formula::Maximum, Wide> {
  __device__ static Wide identity() {
    using Limits = std::numeric_limits<Wide>;
    if constexpr (Limits::has_infinity) {
      return -Limits::infinity();
    } else {
      return Limits::min();
    }
  }
  __device__ static bool beats(Wide a, Wide b) { return a > b; }
};

template <class Wide>
struct Min : Folding<formula::Minimum, Wide> {
  __device__ static Wide identity() {
    using Limits = std::numeric_limits<Wide>;
    return Limits::has_infinity ? Limits::infinity() : Limits::max();
  }
  __device__ static bool beats(Wide a, Wide b) { return a < b; }
};

/// The first position of the extreme. NaN is the extreme in both directions.
template <class Extreme>
struct Locating {
  using Element = typename Extreme::Element;

  struct State {
    Element value;
    std::int64_t position;
  };

  __device__ static State identity() { return {Extreme::identity(), INT64_MAX}; }
  __device__ static State lift(Element x, std::int64_t position) { return {x, position}; }
  __device__ static std::int64_t finish(State state) { return state.position; }
  __device__ State operator()(State a, State b) const {
    const auto beats = [](Element x, Element y) {
      return Extreme::beats(x, y) || (is_not_a_number(x) && !is_not_a_number(y));
    };
    return beats(a.value, b.value) || (!beats(b.value, a.value) && a.position < b.position) ? a : b;
  }
};

template <class Wide>
using ArgMax = Locating<Max<Wide>>;

template <class Wide>
using ArgMin = Locating<Min<Wide>>;

}  // namespace tendril::detail::gpu
