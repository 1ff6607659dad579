#pragma once

#include <span>
#include <string_view>

#include "base/array_view.hpp"

namespace tendril::detail::cpu {

/// int64 index arrays of one shape, one for each axis from `axis` on. An index out of range is an
/// IndexError in the name of `op`, which a scatter throws before it writes anything.
struct Selection {
  std::span<const ArrayView> indices;
  int axis;
  std::string_view op;
};

[[noreturn, gnu::cold]] void throw_out_of_range(std::string_view op, std::int64_t index,
                                                std::int64_t size);

/// Copies the selected entries of `from` to the dense `out`.
void gather(const ArrayView& out, const ArrayView& from, const Selection& selection);

/// Writes the dense `values` to the selected entries of the dense `out`, in row-major order.
void scatter_set(const ArrayView& out, const ArrayView& values, const Selection& selection);

/// The same, but each entry becomes binary formula number `formula` of itself and the value.
void scatter_combine(std::size_t formula, const ArrayView& out, const ArrayView& values,
                     const Selection& selection);

}  // namespace tendril::detail::cpu
