#pragma once

#include <concepts>
#include <initializer_list>
#include <vector>

#include <tendril/ops/indexing.hpp>
#include <tendril/state/filter.hpp>

namespace tendril {

/// The type of `carry`.
struct Carry {};

/// In the StateAxes of `scan`: every step sees the whole value, as the step before left it.
inline constexpr Carry carry{};

/// An axis to map over, `none` for what all examples or steps share, or `carry`.
struct StateAxis {
  template <std::convertible_to<OptionalInteger> T>
  constexpr StateAxis(T mapped) : axis(mapped) {}
  constexpr StateAxis(Carry /*carry*/) : carried(true) {}

  OptionalInteger axis = none;
  bool carried = false;
};

/// The axis of each Variable and plain tensor of a tree, for `in_axes`, `out_axes` and `scan`:
/// `StateAxes{{of_kind<Param>, 0}, {everything, none}}`. The first filter that matches wins, and a
/// leaf that none matches is an error.
struct StateAxes {
  struct Rule {
    Filter filter;
    StateAxis axis;
  };

  StateAxes(std::initializer_list<Rule> list) : rules(list) {}

  std::vector<Rule> rules;
};

}  // namespace tendril
