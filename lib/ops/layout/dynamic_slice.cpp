// Blocks whose size is fixed, and whose place may be given by tensors.

#include <algorithm>
#include <vector>

#include <tendril/ops/indexing.hpp>

#include "ops/creation/creation.hpp"
#include "ops/family.hpp"
#include "ops/layout/gather.hpp"

namespace tendril {
namespace detail {
namespace {

/// The indices of a block, for the axes from the first to the last that it does not cover.
struct Block {
  Block(std::string_view op, const Tensor& x, std::span<const Operand> starts, Sizes sizes)
      : shape(checked_sizes(op, x)), where{0, op} {
    if (starts.size() != shape.size() || sizes.size() != shape.size()) {
      fail<ShapeError>(op, ": shape ", shape,
                       " needs a start and a size for each axis, but there are ", starts.size(),
                       " and ", sizes.size());
    }
    std::size_t first = shape.size();
    std::size_t end = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (sizes[axis] < 0 || sizes[axis] > shape[axis]) {
        fail<ShapeError>(op, ": a block of shape ", Shape(sizes), " does not fit into ", shape);
      }
      const Operand start = starts[axis];
      if (sizes[axis] < shape[axis] || start.is_tensor() || start.number().as<double>() != 0) {
        first = std::min(first, axis);
        end = axis + 1;
      }
    }
    for (std::size_t axis = first; axis < end; ++axis) {
      indices.push_back(first_index(starts[axis], shape[axis], x.device()) +
                        leading_iota(sizes[axis], end - axis, x.device()));
    }
    where.axis = static_cast<int>(first);
  }

  /// A negative start counts from the end, but the block must not wrap round.
  Tensor first_index(Operand start, std::int64_t size, Device device) const {
    const Tensor given = index_tensor(
        where.op, as_tensor(where.op, start, result_type(where.op, start, start), device));
    if (given.ndim() != 0) {
      fail<ShapeError>(where.op, ": a start must be 0-d, not of shape ", given.shape());
    }
    return tendril::where((given < 0) & (given >= -size), given + size, given);
  }

  Shape shape;
  backend::GatherAttributes where;
  std::vector<Tensor> indices;
};

}  // namespace
}  // namespace detail

using namespace detail;

Tensor dynamic_slice(const Tensor& x, const std::vector<Operand>& starts, const Shape& sizes) {
  const Block block("dynamic_slice", x, starts, sizes);
  return block.indices.empty()
             ? x
             : naming_shape(block.shape, [&] { return gather(x, block.indices, block.where); });
}

Tensor dynamic_update_slice(Tensor x, const Tensor& block, const std::vector<Operand>& starts) {
  constexpr std::string_view kOp = "dynamic_update_slice";
  const Block place(kOp, x, starts, checked_sizes(kOp, block));
  std::vector<Index> indices(static_cast<std::size_t>(place.where.axis), slice());
  indices.insert(indices.end(), place.indices.begin(), place.indices.end());
  return At(std::move(x), std::move(indices)).set(block);
}

}  // namespace tendril
