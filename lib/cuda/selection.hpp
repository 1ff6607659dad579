#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "cuda/stream.hpp"
#include "cuda/view.hpp"

namespace tendril::detail::gpu {

/// The entries that int64 index arrays select along the axes of `array` from `axis` on.
struct Selection {
  const View& array;
  int axis;
  std::span<const View> indices;
  /// The function that the user called.
  std::string_view op;

  int end_axis() const { return axis + static_cast<int>(indices.size()); }
};

/// The offset within the array of each selected entry, in the row-major order of `shape`, to which
/// the indices broadcast. An index out of range gives `invalid`, which must be no entry's offset,
/// and is an IndexError at the next synchronisation.
Scratch<std::int64_t> selected_offsets(Stream& stream, const Selection& selection, Sizes shape,
                                       std::int64_t invalid);

}  // namespace tendril::detail::gpu
