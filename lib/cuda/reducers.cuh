#pragma once

// A reducer lifts elements to states, combines states in any order, and finishes a state. Only a
// moment reads the divisor that `finish` is given.

#include <cstdint>
#include <limits>

#include "cuda/value.cuh"
#include "formulas/arithmetic.hpp"
#include "formulas/square_range.hpp"

namespace tendril::detail::gpu {

template <class F, class Wide>
struct Folding {
  using Element = Wide;
  using State = Wide;

  __device__ static State lift(Wide x, std::int64_t /*position*/) { return x; }
  __device__ static Wide finish(State state, double /*divisor*/) { return state; }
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

enum class Moment { mean, mean_square, root_mean_square };

/// Adds the terms at three scales at once, and takes the sum that has stayed within range.
template <Moment Kind, class Wide>
struct Averaging {
  using Range = formula::SquareRange<Wide>;

  struct State {
    Wide plain;
    Wide shrunk;
    Wide grown;
  };

  __device__ static State identity() { return {0, 0, 0}; }

  __device__ static State lift(Wide x, std::int64_t /*position*/) {
    const auto term = [](Wide scaled) { return Kind == Moment::mean ? scaled : scaled * scaled; };
    return {term(x), term(x * (1 / Range::kFactor)),
            Kind == Moment::root_mean_square ? term(x * Range::kFactor) : 0};
  }

  __device__ static Wide finish(State state, double divisor) {
    const bool is_huge = !(::fabs(state.plain) <= std::numeric_limits<Wide>::max());
    const bool is_tiny = Kind == Moment::root_mean_square && state.plain < 1 / Range::kLimit;
    const Wide total = is_huge ? state.shrunk : is_tiny ? state.grown : state.plain;
    const Wide back = is_huge ? Wide{Range::kFactor} : is_tiny ? 1 / Range::kFactor : 1;
    const Wide mean = total / static_cast<Wide>(divisor);
    if constexpr (Kind == Moment::root_mean_square) {
      return ::sqrt(mean) * back;
    } else {
      return Kind == Moment::mean ? mean * back : mean * back * back;
    }
  }

  __device__ State operator()(State a, State b) const {
    return {a.plain + b.plain, a.shrunk + b.shrunk, a.grown + b.grown};
  }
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
  __device__ static std::int64_t finish(State state, double /*divisor*/) { return state.position; }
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
