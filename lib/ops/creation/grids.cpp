// Tensors whose elements follow from their positions: grids, diagonals and triangles.

#include <algorithm>

#include <tendril/ops/grids.hpp>
#include <tendril/ops/validation.hpp>

#include "ops/creation/creation.hpp"
#include "ops/family.hpp"
#include "ops/layout/gather.hpp"

namespace tendril {
namespace detail {
namespace {

/// [rows, columns]: how each element's diagonal compares with diagonal `k`.
Tensor compare_diagonals(Tensor (*compare)(Operand, Operand), std::int64_t rows,
                         std::int64_t columns, std::int64_t k, Device device) {
  return compare(iota(columns, device),
                 leading_iota(rows, 2, device) + std::clamp(k, -rows, columns));
}

Tensor triangle(std::string_view op, Tensor (*keeps)(Operand, Operand), const Tensor& x,
                std::int64_t k) {
  const Shape shape = checked_sizes(op, x);
  if (shape.size() < 2) {
    fail<ShapeError>(op, ": shape ", shape, " holds no matrix; it needs two axes or more");
  }
  if (x.size() == 0) {
    return x;
  }
  return where(compare_diagonals(keeps, shape[-2], shape[-1], k, x.device()), x, false);
}

}  // namespace
}  // namespace detail

using namespace detail;

Tensor eye(Integer rows, Integer columns, Integer k, std::optional<DType> dtype) {
  if (checked_size("eye", Shape{rows, columns}) == 0) {
    return zeros({rows, columns}, dtype);
  }
  return in_dtype_or_default(compare_diagonals(equal, rows, columns, k, default_device()), dtype);
}

std::vector<Tensor> meshgrid(const std::vector<Tensor>& coordinates, Indexing indexing) {
  const std::size_t rank = coordinates.size();
  const auto axis_of = [&](std::size_t i) {
    return indexing == Indexing::xy && rank > 1 && i < 2 ? 1 - i : i;
  };
  Shape shape = repeated(rank, 1);
  for (std::size_t i = 0; i < rank; ++i) {
    if (checked("meshgrid", coordinates[i]).rank != 1) {
      fail<ShapeError>("meshgrid: tensor ", i, " has shape ", coordinates[i].shape(),
                       " and must have one axis; flatten it");
    }
    shape[axis_of(i)] = coordinates[i].size();
  }
  checked_size("meshgrid", shape);
  std::vector<Tensor> grids(rank);
  for (std::size_t i = 0; i < rank; ++i) {
    const Shape line = with_leading(coordinates[i].size(), repeated(rank - 1 - axis_of(i), 1));
    grids[i] = broadcast_to(reshape(coordinates[i], line), shape);
  }
  return grids;
}

Tensor tril(const Tensor& x, Integer k) { return triangle("tril", less_equal, x, k); }

Tensor triu(const Tensor& x, Integer k) { return triangle("triu", greater_equal, x, k); }

Tensor onehot_like(const Tensor& x, const Tensor& indices, Scalar value) {
  constexpr std::string_view kOp = "onehot_like";
  const Sizes shape = checked_sizes(kOp, x);
  const Sizes examples = checked_sizes(kOp, indices);
  if (shape.empty() || !same_sizes(examples, shape.first(shape.size() - 1))) {
    fail<ShapeError>(kOp, ": indices of shape ", Shape(examples), " do not fit shape ",
                     Shape(shape), "; they need that shape without its last axis");
  }
  const Tensor labels = flatten(index_tensor(kOp, indices));
  const std::int64_t count = indices.size();
  const std::array places{iota(count, x.device()),
                          validated(labels, labels < 0, "onehot_like: an index is negative")};
  check_holds(kOp, value, x.dtype());
  const Tensor values = broadcast_to(as_tensor(kOp, value, x.dtype(), x.device()), {count});
  return naming_shape(shape, [&] {
    Tensor rows = filled_like(x, {count, shape.back()}, 0);
    return reshape(scatter(Update::set, std::move(rows), values, places, {0, kOp}), shape);
  });
}

}  // namespace tendril
