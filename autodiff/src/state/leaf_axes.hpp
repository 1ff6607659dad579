#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include <tendril/detail/axis_choice.hpp>

#include "state/leaves.hpp"

// What a choice of axes means for the leaves of a call of vmap or scan.

namespace tendril::detail {

using LeafAxes = std::vector<StateAxis>;

/// `choices` is indexed by argument or by result, unless there is only one. Filters see `values`
/// in place of the trees' own leaves. Throws if one cell gets two different axes.
LeafAxes leaf_axes(std::string_view op, const FlatTrees& flat, const Tensors& values,
                   std::span<const AxisChoice> choices);

[[noreturn]] void throw_conflicting_axes(std::string_view op, const std::string& first,
                                         const StateAxis& first_axis, const std::string& second,
                                         const StateAxis& second_axis);

/// The leaves of flat trees with each mapped axis moved to the front.
struct Aligned {
  Tensors values;
  /// False also for a Variable that has no value.
  std::vector<bool> is_mapped;
  /// Of all the mapped axes, if there is one.
  std::optional<std::int64_t> size;
};

/// What `align` says is wrong, in the words of its transform.
struct AxisWords {
  std::string_view op;
  std::string_view sizes;
  std::string_view to_share;
};

/// Throws ShapeError if an axis is missing or the sizes differ.
Aligned align(const AxisWords& words, const FlatTrees& arguments, const LeafAxes& axes);

/// `value` with its first axis moved to `axis`. Throws ShapeError, naming `what`, if it has none.
Tensor place_axis(std::string_view op, const Tensor& value, std::int64_t axis,
                  FunctionRef<std::string()> what);

}  // namespace tendril::detail
