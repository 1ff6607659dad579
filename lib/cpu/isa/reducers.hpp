#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <limits>

#include "cpu/isa/halves.hpp"
#include "cpu/isa/lanes.hpp"

namespace tendril::detail::cpu::isa {

// A reducer combines two vectors lane by lane, and names the element that changes nothing.

template <class T>
struct Sum {
  using Element = T;
  static constexpr T kIdentity = 0;
  Vector<T> operator()(Vector<T> a, Vector<T> b) const { return a + b; }
};

template <class T>
struct Prod {
  using Element = T;
  static constexpr T kIdentity = 1;
  Vector<T> operator()(Vector<T> a, Vector<T> b) const { return a * b; }
};

/// May drop a NaN.
template <class T>
struct Larger {
  using Element = T;
  using Limits = std::numeric_limits<T>;
  static constexpr T kIdentity = Limits::has_infinity ? T(-Limits::infinity()) : Limits::min();
  Vector<T> operator()(Vector<T> a, Vector<T> b) const { return larger(a, b); }
};

/// May drop a NaN.
template <class T>
struct Smaller {
  using Element = T;
  using Limits = std::numeric_limits<T>;
  static constexpr T kIdentity = Limits::has_infinity ? Limits::infinity() : Limits::max();
  Vector<T> operator()(Vector<T> a, Vector<T> b) const { return smaller(a, b); }
};

template <class Extreme>
struct KeepingNan : Extreme {
  using Lanes = Vector<typename Extreme::Element>;
  Lanes operator()(Lanes a, Lanes b) const {
    if constexpr (std::floating_point<typename Extreme::Element>) {
      return select(is_nan(a), a, Extreme::operator()(a, b));
    } else {
      return Extreme::operator()(a, b);
    }
  }
};

/// Reduces `count` adjacent elements, at least one, to a vector whose lanes are still to be folded.
template <class Reducer, class Source, class T = typename Reducer::Element>
[[gnu::always_inline]] inline Vector<T> reduce_run(const Source* in, std::int64_t count) {
  constexpr Reducer kCombine{};
  constexpr std::int64_t kStep = 4 * kLanes<T>;
  // No lane takes more terms in a row than this allows, which bounds the rounding error.
  constexpr std::int64_t kBlock = 32 * kStep;

  const std::int64_t tail = count % kLanes<T>;
  count -= tail;
  Vector<T> total = Reducer::kIdentity;
  if (tail > 0) {
    total = select(first_lanes<T>(tail), load_partial_as<T>(in + count, tail), total);
  }
  while (count >= kStep) {
    const std::int64_t block = std::min(count - count % kStep, kBlock);
    Vector<T> partials[4];
#pragma GCC unroll 4
    for (int v = 0; v < 4; ++v) {
      partials[v] = load_as<T>(in + v * kLanes<T>);
    }
    for (std::int64_t i = kStep; i < block; i += kStep) {
#pragma GCC unroll 4
      for (int v = 0; v < 4; ++v) {
        partials[v] = kCombine(partials[v], load_as<T>(in + i + v * kLanes<T>));
      }
    }
    total = kCombine(
        total, kCombine(kCombine(partials[0], partials[1]), kCombine(partials[2], partials[3])));
    in += block;
    count -= block;
  }
  for (std::int64_t i = 0; i < count; i += kLanes<T>) {
    total = kCombine(total, load_as<T>(in + i));
  }
  return total;
}

}  // namespace tendril::detail::cpu::isa
