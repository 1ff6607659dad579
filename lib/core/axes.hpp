#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <tendril/backend/builtin_attributes.hpp>
#include <tendril/backend/layout.hpp>

// Arithmetic on axes and shapes. Each function that takes `op` throws ShapeError in its name.

namespace tendril::detail {

using backend::AxisSet;
using backend::Sizes;

[[noreturn]] void throw_axis_out_of_range(std::string_view op, std::int64_t axis, Sizes shape,
                                          std::size_t new_axes);

/// `axis` counted from the front, in a tensor of `shape` that is about to gain `new_axes` more.
inline std::size_t checked_axis(std::string_view op, std::int64_t axis, Sizes shape,
                                std::size_t new_axes = 0) {
  const auto rank = static_cast<std::int64_t>(shape.size() + new_axes);
  if (axis < -rank || axis >= rank) {
    throw_axis_out_of_range(op, axis, shape, new_axes);
  }
  return static_cast<std::size_t>(axis < 0 ? axis + rank : axis);
}

/// The same for several, none of which may repeat.
AxisSet checked_axes(std::string_view op, const Axes& axes, Sizes shape, std::size_t new_axes = 0);

/// The axes of a set in ascending order, and those of a tensor of `rank` that are not in it.
Shape axes_in(AxisSet axes);
Shape axes_outside(AxisSet axes, std::size_t rank);

/// `shape` without `axes`, or with size 1 in their place.
Shape reduced_shape(Sizes shape, AxisSet axes, bool keep);

/// The product of the sizes of `axes`.
std::int64_t reduced_count(Sizes shape, AxisSet axes);

/// Broadcasts `shape` with `other` in place. False if they do not broadcast.
bool broadcast_with(Shape& shape, Sizes other);

/// Whether `from` broadcasts to exactly `to`.
bool broadcasts_to(Sizes from, Sizes to);

/// The parts one after another.
Shape joined(std::initializer_list<Sizes> parts);

/// `shape` with one more size in front.
Shape with_leading(std::int64_t size, Sizes shape);

/// `rank` sizes, all `size`.
Shape repeated(std::size_t rank, std::int64_t size);

/// Requires a valid shape.
constexpr std::int64_t product(Sizes shape) {
  std::int64_t size = 1;
  for (const std::int64_t axis_size : shape) {
    size *= axis_size;
  }
  return size;
}

/// `shape` with its -1, if it has one, replaced so that it has as many elements as `from`.
Shape fitted_shape(std::string_view op, Sizes shape, Sizes from);

}  // namespace tendril::detail
