#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <tendril/state/state_axes.hpp>

namespace tendril {

/// The batch axis of the leaves at or under a dotted path, in which `*` stands for any one step.
struct PathAxis {
  std::string path{};
  OptionalInteger axis = none;
};

namespace detail {

/// The mapped axis of each leaf of one tree.
struct AxisChoice {
  template <std::convertible_to<OptionalInteger> T>
  AxisChoice(T axis) : otherwise(axis) {}

  AxisChoice(std::vector<PathAxis> by_path, OptionalInteger rest)
      : rules(std::move(by_path)), otherwise(rest) {}

  AxisChoice(StateAxes axes) : by_filter(std::move(axes)), otherwise(none) {}

  std::vector<PathAxis> rules;
  std::optional<StateAxes> by_filter;
  OptionalInteger otherwise;
};

}  // namespace detail
}  // namespace tendril
