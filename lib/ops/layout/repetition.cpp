// Ops that lay a tensor's own entries out again: repeated, rotated or with a border.

#include <algorithm>
#include <vector>

#include <tendril/ops/repetition.hpp>

#include "ops/creation/creation.hpp"
#include "ops/family.hpp"
#include "ops/layout/slice.hpp"

namespace tendril {
namespace detail {
namespace {

void check_count(std::string_view op, std::int64_t count) {
  if (count < 0) {
    fail<ValueError>(op, ": a count or width must not be negative, and one is ", count);
  }
}

[[noreturn]] void throw_too_large(std::string_view op, const Tensor& x) {
  fail<ShapeError>(op, ": the result for shape ", x.shape(), " is too large: its size overflows");
}

/// Whether the copies of an entry lie side by side, or those of the whole axis.
enum class Copies { of_entry, of_axis };

/// `x`, seen with the sizes `from`, made `counts` times as long along each axis.
Tensor copied(std::string_view op, const Tensor& x, Sizes from, Sizes counts, Copies copies) {
  Shape result = from;
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    check_count(op, counts[axis]);
    if (__builtin_mul_overflow(from[axis], counts[axis], &result[axis])) {
      throw_too_large(op, x);
    }
  }
  if (checked_size(op, result) == 0) {
    return backend::zeros({result, x.dtype(), x.device()});
  }
  // Leaving out the axes of size 1 keeps the rank within its limit.
  Shape narrow;
  Shape wide;
  const auto add_axis = [&](std::int64_t size, std::int64_t count) {
    if (size * count > 1) {
      narrow.push_back(size);
      wide.push_back(size * count);
    }
  };
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    add_axis(1, copies == Copies::of_axis ? counts[axis] : 1);
    add_axis(from[axis], 1);
    add_axis(1, copies == Copies::of_entry ? counts[axis] : 1);
  }
  return reshape(broadcast_to(reshape(x, narrow), wide), result);
}

Tensor roll_along(const Tensor& x, std::size_t axis, std::int64_t shift) {
  const std::int64_t size = backend::sizes(x)[axis];
  if (x.size() == 0 || shift % size == 0) {
    return x;
  }
  const std::int64_t moved = shift > 0 ? shift % size : shift % size + size;
  return concat({slice_along(x, axis, size - moved, moved), slice_along(x, axis, 0, size - moved)},
                axis);
}

/// For each entry of a padded axis, the one of its `size` own entries that it shows.
Tensor padded_sources(std::int64_t size, PadWidth width, PadMode mode, Device device) {
  Tensor offsets = iota(width.before + size + width.after, device) - std::int64_t{width.before};
  if (mode == PadMode::edge || size == 1) {
    return clip(std::move(offsets), 0, size - 1);
  }
  const std::int64_t period = 2 * (size - 1);
  const Tensor phase = std::move(offsets) % period;
  return minimum(phase, period - phase);
}

}  // namespace
}  // namespace detail

using namespace detail;

Tensor repeat(const Tensor& x, Integer count, OptionalInteger axis) {
  const std::optional<std::int64_t> given = axis.get();
  const Shape from = given ? Shape(checked_sizes("repeat", x)) : Shape{checked("repeat", x).size};
  Shape counts = repeated(from.size(), 1);
  counts[checked_axis("repeat", given.value_or(0), from)] = count;
  return copied("repeat", x, from, counts, Copies::of_entry);
}

Tensor repeat(const Tensor& x, const Tensor& counts, OptionalInteger axis) {
  constexpr std::string_view kOp = "repeat";
  checked(kOp, x);
  const Tensor source = axis.get() ? x : flatten(x);
  Shape result = source.shape();
  const std::size_t along = checked_axis(kOp, axis.get().value_or(0), result);
  if (!is_integer(checked(kOp, counts).dtype)) {
    fail<DTypeError>("repeat: counts must be integers, not ", counts.dtype(),
                     "; convert them with astype");
  }
  if (!broadcasts_to(backend::sizes(counts), Shape{result[along]})) {
    fail<ShapeError>("repeat: counts of shape ", counts.shape(), " do not fit axis ", along,
                     " of shape ", result, "; give one count, or one for each entry");
  }
  // Converted as they are read: `jit` would trace an astype, even that of a constant.
  std::vector<std::int64_t> each(static_cast<std::size_t>(counts.size()));
  read(kOp, counts, each.data(), counts.dtype() == uint64 ? uint64 : int64, each.size());
  if (counts.dtype() == uint64 && std::ranges::any_of(each, [](std::int64_t n) { return n < 0; })) {
    throw_too_large(kOp, x);
  }
  if (each.size() == 1) {
    return repeat(source, each[0], along);
  }
  result[along] = 0;
  for (const std::int64_t count : each) {
    check_count(kOp, count);
    if (__builtin_add_overflow(result[along], count, &result[along])) {
      throw_too_large(kOp, x);
    }
  }
  if (checked_size(kOp, result) == 0) {
    return backend::zeros({result, x.dtype(), x.device()});
  }
  const Tensor sources = allocate(kOp, Shape{result[along]}, int64);
  auto* next = elements_of<std::int64_t>(sources);
  for (std::int64_t entry = 0; entry < std::ssize(each); ++entry) {
    next = std::fill_n(next, each[entry], entry);
  }
  return take(source, sources.to(x.device()), along);
}

Tensor tile(const Tensor& x, const Shape& counts) {
  const Sizes shape = checked_sizes("tile", x);
  const std::size_t rank = std::max(shape.size(), counts.size());
  const auto aligned = [rank](Sizes sizes) {
    return joined({repeated(rank - sizes.size(), 1), sizes});
  };
  return copied("tile", x, aligned(shape), aligned(counts), Copies::of_axis);
}

Tensor roll(const Tensor& x, const Shape& shifts, const Axes& axes) {
  const Sizes shape = checked_sizes("roll", x);
  const Sizes listed = axes.list();
  if (shifts.size() != 1 && (axes.all() || shifts.size() != listed.size())) {
    fail<ShapeError>("roll: the shifts ", shifts, " do not match the axes ", Shape(listed),
                     "; give one shift, or one for each axis");
  }
  if (axes.all()) {
    return reshape(roll_along(flatten(x), 0, shifts[0]), shape);
  }
  Tensor result = x;
  for (std::size_t i = 0; i < listed.size(); ++i) {
    result = roll_along(result, checked_axis("roll", listed[i], shape),
                        shifts[shifts.size() == 1 ? 0 : i]);
  }
  return result;
}

Tensor pad(const Tensor& x, const std::vector<PadWidth>& widths, const PadOptions& options) {
  constexpr std::string_view kOp = "pad";
  const Sizes shape = checked_sizes(kOp, x);
  if (widths.size() != 1 && widths.size() != shape.size()) {
    fail<ShapeError>("pad: ", widths.size(), " pairs of widths do not fit shape ", Shape(shape),
                     "; give one pair, or one for each axis");
  }
  const auto width_of = [&](std::size_t axis) { return widths[widths.size() == 1 ? 0 : axis]; };
  Shape padded = shape;
  backend::SliceAttributes middle = whole_slice(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    for (const std::int64_t width : {width_of(axis).before, width_of(axis).after}) {
      check_count(kOp, width);
      if (__builtin_add_overflow(padded[axis], width, &padded[axis])) {
        throw_too_large(kOp, x);
      }
    }
    if (options.mode != PadMode::constant && shape[axis] == 0 && padded[axis] > 0) {
      fail<ShapeError>("pad: axis ", axis, " of shape ", Shape(shape),
                       " has no entries to copy; use PadMode::constant");
    }
    middle.starts[axis] = width_of(axis).before;
  }
  checked_size(kOp, padded);
  if (options.mode == PadMode::constant || x.size() == 0) {
    check_holds(kOp, options.value, x.dtype());
    Tensor background = filled_like(x, padded, options.value);
    return x.size() == 0 ? background : update_slice(Update::set, std::move(background), x, middle);
  }
  // The last axis is gathered an element at a time, so it goes first, while there are fewest.
  Tensor result = x;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (padded[axis] != shape[axis]) {
      result =
          take(result, padded_sources(shape[axis], width_of(axis), options.mode, x.device()), axis);
    }
  }
  return result;
}

Tensor pad(const Tensor& x, Integer width, const PadOptions& options) {
  return pad(x, std::vector<PadWidth>{{width, width}}, options);
}

}  // namespace tendril
