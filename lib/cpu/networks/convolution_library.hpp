#pragma once

#include <array>
#include <cstddef>

#include <tendril/backend/builtin_attributes.hpp>

#include "base/array_view.hpp"

// The arrays here hold the sides of Note [The three sides of a convolution].

namespace tendril::detail::cpu {

inline constexpr std::size_t kInputSide = 0;
inline constexpr std::size_t kWeightsSide = 1;
inline constexpr std::size_t kOutputSide = 2;

/// Whether there is a library, and the problem is within its limits and worth its start-up time.
bool suits_library(const std::array<Shape, 3>& shapes, const backend::WindowAttributes& windows);

/// Fills the side `result` from the other two. All are dense float32 and suit the library. False if
/// it has no fast kernel for them.
bool convolve_in_library(std::size_t result, const std::array<ArrayView, 3>& sides,
                         const backend::WindowAttributes& windows);

}  // namespace tendril::detail::cpu
