// Products and diagonals, all in terms of matmul and views.

#include "ops/creation/creation.hpp"
#include "ops/layout/slice.hpp"
#include "ops/linalg/matrices.hpp"

namespace tendril {
namespace detail {
namespace {

/// The axes in the order given, counted from the front.
Shape listed_axes(std::string_view op, const Axes& axes, Sizes shape) {
  const AxisSet set = checked_axes(op, axes, shape);
  if (axes.all()) {
    return axes_in(set);
  }
  Shape list;
  for (const std::int64_t axis : axes.list()) {
    list.push_back(checked_axis(op, axis, shape));
  }
  return list;
}

Shape sizes_along(Sizes shape, Sizes axes) {
  Shape sizes;
  for (const std::int64_t axis : axes) {
    sizes.push_back(shape[static_cast<std::size_t>(axis)]);
  }
  return sizes;
}

Tensor contract(std::string_view op, const Tensor& a, const Tensor& b, const Axes& a_axes,
                const Axes& b_axes) {
  const Sizes left = checked_sizes(op, a);
  const Sizes right = checked_sizes(op, b);
  const Shape left_summed = listed_axes(op, a_axes, left);
  const Shape right_summed = listed_axes(op, b_axes, right);
  const Shape inner = sizes_along(left, left_summed);
  if (inner != sizes_along(right, right_summed)) {
    fail<ShapeError>(op, ": the axes ", left_summed, " of shape ", a.shape(), " and ", right_summed,
                     " of shape ", b.shape(), " do not pair up; their sizes must be equal");
  }
  const Shape left_kept = axes_outside(checked_axes(op, a_axes, left), left.size());
  const Shape right_kept = axes_outside(checked_axes(op, b_axes, right), right.size());
  const Shape rows = sizes_along(left, left_kept);
  const Shape columns = sizes_along(right, right_kept);
  const Shape shape = joined({rows, columns});
  checked_size(op, shape);
  const Tensor first =
      reshape(transpose(a, joined({left_kept, left_summed})), {product(rows), product(inner)});
  const Tensor second =
      reshape(transpose(b, joined({right_summed, right_kept})), {product(inner), product(columns)});
  return reshape(matmul(first, second), shape);
}

/// Both operands with `axis` last. Throws unless it has one size in both and the rest broadcast.
std::array<Tensor, 2> paired_vectors(std::string_view op, const Tensor& a, const Tensor& b,
                                     std::int64_t axis) {
  const Tensor left = moveaxis(a, checked_axis(op, axis, checked_sizes(op, a)), -1);
  const Tensor right = moveaxis(b, checked_axis(op, axis, checked_sizes(op, b)), -1);
  Shape shape = left.shape();
  if (shape[-1] != right.shape()[-1] || !broadcast_with(shape, backend::sizes(right))) {
    fail<ShapeError>(op, ": shapes ", a.shape(), " and ", b.shape(), " do not fit: axis ", axis,
                     " must have one size in both, and the others must broadcast");
  }
  return {left, right};
}

/// Where a diagonal lies in a flattened matrix.
struct DiagonalRun {
  std::int64_t start = 0;
  std::int64_t count = 0;
};

DiagonalRun diagonal_run(std::int64_t rows, std::int64_t columns, std::int64_t offset) {
  if (offset >= columns || offset <= -rows) {
    return {};
  }
  return offset >= 0 ? DiagonalRun{offset, std::min(rows, columns - offset)}
                     : DiagonalRun{-offset * columns, std::min(rows + offset, columns)};
}

Tensor diagonal_of(std::string_view op, const Tensor& x, std::int64_t offset, std::int64_t first,
                   std::int64_t second) {
  checked_matrices(op, x);
  const Tensor matrices =
      moveaxis(x, listed_axes(op, {first, second}, backend::sizes(x)), {-2, -1});
  const MatrixSizes sizes = matrix_sizes(matrices);
  const auto [start, count] = diagonal_run(sizes.rows, sizes.columns, offset);
  return slice_along(reshape(matrices, sizes.with({sizes.rows * sizes.columns})),
                     sizes.stack.size(), count > 0 ? start : 0, count, sizes.columns + 1);
}

}  // namespace
}  // namespace detail

using namespace detail;

Tensor tensordot(const Tensor& a, const Tensor& b, Integer count) {
  const auto most =
      std::min(checked_sizes("tensordot", a).size(), checked_sizes("tensordot", b).size());
  if (count < 0 || count > static_cast<std::int64_t>(most)) {
    fail<ShapeError>("tensordot: shapes ", a.shape(), " and ", b.shape(), " cannot be summed over ",
                     std::int64_t{count}, " axes; use a count from 0 to ", most);
  }
  Shape last;
  Shape first;
  for (std::int64_t i = 0; i < count; ++i) {
    last.push_back(i - count);
    first.push_back(i);
  }
  return contract("tensordot", a, b, last, first);
}

Tensor tensordot(const Tensor& a, const Tensor& b, const Axes& a_axes, const Axes& b_axes) {
  return contract("tensordot", a, b, a_axes, b_axes);
}

Tensor vecdot(const Tensor& a, const Tensor& b, Integer axis) {
  const auto [left, right] = paired_vectors("vecdot", a, b, axis);
  return squeeze(matmul(expand_dims(conj(left), -2), expand_dims(right, -1)), {-2, -1});
}

Tensor dot(const Tensor& a, const Tensor& b) {
  const std::size_t right_rank = checked_sizes("dot", b).size();
  if (checked_sizes("dot", a).empty() || right_rank == 0) {
    return a * b;
  }
  return contract("dot", a, b, -1, right_rank == 1 ? -1 : -2);
}

Tensor outer(const Tensor& a, const Tensor& b) {
  return reshape(a, {checked("outer", a).size, 1}) * reshape(b, {checked("outer", b).size});
}

Tensor kron(const Tensor& a, const Tensor& b) {
  const Sizes first = checked_sizes("kron", a);
  const Sizes second = checked_sizes("kron", b);
  Shape left;
  Shape right;
  Shape merged;
  for (std::size_t back = std::max(first.size(), second.size()); back > 0; --back) {
    const auto size_in = [back](Sizes shape) {
      return back <= shape.size() ? shape[shape.size() - back] : 1;
    };
    left.append(Shape{size_in(first), 1});
    right.append(Shape{1, size_in(second)});
    merged.push_back(size_in(first) * size_in(second));
  }
  return reshape(reshape(a, left) * reshape(b, right), merged);
}

Tensor diagonal(const Tensor& x, Integer offset, Integer first, Integer second) {
  return diagonal_of("diagonal", x, offset, first, second);
}

Tensor trace(const Tensor& x, Integer offset, Integer first, Integer second) {
  return sum(diagonal_of("trace", x, offset, first, second), -1);
}

Tensor diag(const Tensor& x, Integer offset) {
  const std::size_t rank = checked_sizes("diag", x).size();
  if (rank == 2) {
    return diagonal(x, offset);
  }
  if (rank != 1) {
    fail<ShapeError>("diag: shape ", x.shape(),
                     " is neither a vector nor a matrix; for a stack, use linalg::diagonal");
  }
  // Any offset beyond this makes a size that is refused, and no sum with it overflows.
  constexpr std::int64_t kFarthest = std::int64_t{1} << 40;
  const std::int64_t n =
      x.size() + std::abs(std::clamp<std::int64_t>(offset, -kFarthest, kFarthest));
  Tensor flat = filled_like(x, checked_size("diag", Shape{n, n}), 0);
  const auto [start, count] = diagonal_run(n, n, offset);
  return reshape(update_slice(Update::set, std::move(flat), x, {start, n + 1, count}), {n, n});
}

Tensor linalg::cross(const Tensor& a, const Tensor& b, Integer axis) {
  const auto [left, right] = paired_vectors("cross", a, b, axis);
  if (left.shape()[-1] != 3) {
    fail<ShapeError>("cross: axis ", std::int64_t{axis}, " of shapes ", a.shape(), " and ",
                     b.shape(), " must have size 3");
  }
  const DType dtype = tendril::result_type(a.dtype(), b.dtype());
  if (dtype == bool_) {
    fail<DTypeError>("cross: bool has no subtraction; convert with astype");
  }
  const std::vector<Tensor> u = unstack(promoted("cross", left, working_dtype(dtype)), -1);
  const std::vector<Tensor> v = unstack(promoted("cross", right, working_dtype(dtype)), -1);
  return stack({u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]},
               axis)
      .astype(dtype);
}

Tensor linalg::outer(const Tensor& a, const Tensor& b) {
  if (checked_sizes("outer", a).size() != 1 || checked_sizes("outer", b).size() != 1) {
    fail<ShapeError>("linalg::outer: shapes ", a.shape(), " and ", b.shape(),
                     " are not both vectors; tendril::outer flattens its operands");
  }
  return tendril::outer(a, b);
}

Tensor linalg::diagonal(const Tensor& x, Integer offset) {
  return tendril::diagonal(x, offset, -2, -1);
}

Tensor linalg::trace(const Tensor& x, Integer offset, std::optional<DType> dtype) {
  const Tensor entries = diagonal_of("trace", x, offset, -2, -1);
  return dtype ? sum(entries.astype(*dtype), -1).astype(*dtype) : sum(entries, -1);
}

}  // namespace tendril
