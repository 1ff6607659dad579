#include "core/axes.hpp"

#include <algorithm>
#include <ostream>

#include "base/fail.hpp"
#include "core/array.hpp"

namespace tendril::detail {

void throw_axis_out_of_range(std::string_view op, std::int64_t axis, Sizes shape,
                             std::size_t new_axes) {
  const auto rank = static_cast<std::int64_t>(shape.size() + new_axes);
  fail<ShapeError>(op, ": axis ", axis, " is out of range for shape ", Shape(shape),
                   rank == 0 ? ", which has no axes"
                             : concatenate("; use an axis from ", -rank, " to ", rank - 1));
}

AxisSet checked_axes(std::string_view op, const Axes& axes, Sizes shape, std::size_t new_axes) {
  const std::size_t rank = shape.size() + new_axes;
  if (rank > kMaxRank) {
    fail<ShapeError>(op, ": a tensor has at most ", kMaxRank, " axes, not ", rank);
  }
  if (axes.all()) {
    return {rank == 0 ? 0 : ~std::uint64_t{0} >> (64 - rank)};
  }
  AxisSet set;
  for (const std::int64_t given : axes.list()) {
    const std::size_t axis = checked_axis(op, given, shape, new_axes);
    if (set.contains(axis)) {
      fail<ShapeError>(op, ": the axes ", Shape(axes.list()), " name axis ", axis, " of shape ",
                       Shape(shape), " twice");
    }
    set.insert(axis);
  }
  return set;
}

Shape axes_in(AxisSet axes) {
  Shape list;
  for (std::uint64_t bits = axes.bits; bits != 0; bits &= bits - 1) {
    list.push_back(std::countr_zero(bits));
  }
  return list;
}

Shape axes_outside(AxisSet axes, std::size_t rank) {
  Shape list;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (!axes.contains(axis)) {
      list.push_back(axis);
    }
  }
  return list;
}

Shape reduced_shape(Sizes shape, AxisSet axes, bool keep) {
  Shape reduced;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!axes.contains(axis)) {
      reduced.push_back(shape[axis]);
    } else if (keep) {
      reduced.push_back(1);
    }
  }
  return reduced;
}

std::int64_t reduced_count(Sizes shape, AxisSet axes) {
  std::int64_t count = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    count *= axes.contains(axis) ? shape[axis] : 1;
  }
  return count;
}

bool broadcast_with(Shape& shape, Sizes other) {
  if (shape.empty()) {
    shape.append(other);
    return true;
  }
  if (other.size() > shape.size()) {
    shape = joined({other.first(other.size() - shape.size()), shape});
  }
  std::int64_t* size = shape.end() - other.size();
  for (const std::int64_t other_size : other) {
    if (*size == 1) {
      *size = other_size;
    } else if (other_size != 1 && other_size != *size) {
      return false;
    }
    ++size;
  }
  return true;
}

bool broadcasts_to(Sizes from, Sizes to) {
  return from.size() <= to.size() &&
         std::ranges::equal(from, to.last(from.size()), [](std::int64_t size, std::int64_t wanted) {
           return size == 1 || size == wanted;
         });
}

Shape joined(std::initializer_list<Sizes> parts) {
  Shape shape;
  for (const Sizes part : parts) {
    shape.append(part);
  }
  return shape;
}

Shape with_leading(std::int64_t size, Sizes shape) { return joined({Sizes(&size, 1), shape}); }

Shape repeated(std::size_t rank, std::int64_t size) {
  Shape shape;
  while (shape.size() < rank) {
    shape.push_back(size);
  }
  return shape;
}

Shape fitted_shape(std::string_view op, Sizes shape, Sizes from) {
  Shape fitted(shape);
  const std::int64_t size = product(from);
  const auto unknowns = std::ranges::count(shape, -1);
  if (unknowns > 1 || std::ranges::any_of(shape, [](std::int64_t given) { return given < -1; })) {
    fail<ShapeError>(op, ": shape ", fitted, " may have one size of -1, and no other negative one");
  }
  if (unknowns == 1) {
    std::int64_t& unknown = *std::ranges::find(fitted, -1);
    unknown = 1;
    const std::int64_t known = checked_size(op, fitted);
    if (known == 0) {
      fail<ShapeError>(op, ": the -1 in ", Shape(shape), " could be any size for shape ",
                       Shape(from), "; name the size");
    }
    unknown = size / known;
  }
  if (checked_size(op, fitted) != size) {
    fail<ShapeError>(op, ": shape ", Shape(from), " has ", size, " elements, which do not fit ",
                     Shape(shape));
  }
  return fitted;
}

}  // namespace tendril::detail

std::ostream& tendril::backend::operator<<(std::ostream& stream, AxisSet axes) {
  return stream << detail::axes_in(axes);
}
