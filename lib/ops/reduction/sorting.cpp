#include "cpu/reduction/sort.hpp"
#include "ops/family.hpp"
#include "ops/last_axis.hpp"

namespace tendril {
namespace detail {
namespace {

template <cpu::Order Direction>
void sort_kernel(const Call& call, std::span<Tensor> outputs) {
  cpu::sort_positions(Direction, view_of(outputs[0]), view_of(call[0]));
}

/// Along the last axis.
constexpr Primitive kArgsort{
    .name = "argsort",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          infer_like_input(call, outputs);
          outputs[0].dtype = int64;
        },
    .kernel = sort_kernel<cpu::Order::ascending>,
    .batch = backend::broadcasting_batch,
    .piecewise_constant = true,
};

Tensor sorted_positions(std::string_view op, const Tensor& x, std::int64_t axis) {
  const std::size_t along = checked_axis(op, axis, checked_sizes(op, x));
  return as_last_axis(x, along, [](const Tensor& rows) { return dispatch(kArgsort, {rows}); });
}

constexpr Primitive kTopK{
    .name = "topk",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          infer_like_input(call, outputs);
          outputs[0].shape[-1] = call.attributes.as<backend::TopKAttributes>().count;
          outputs[0].dtype = int64;
        },
    .kernel = sort_kernel<cpu::Order::descending>,
    .batch = backend::broadcasting_batch,
    .piecewise_constant = true,
};

Tensor largest_positions(const Tensor& x, std::size_t axis, std::int64_t count) {
  return as_last_axis(x, axis, [count](const Tensor& rows) {
    return dispatch(kTopK, {rows}, backend::TopKAttributes{count});
  });
}

Tensor sorted_positions(std::string_view op, const Tensor& x, std::int64_t axis,
                        const SortOptions& options) {
  if (!options.descending) {
    return sorted_positions(op, x, axis);
  }
  const Sizes shape = checked_sizes(op, x);
  const std::size_t along = checked_axis(op, axis, shape);
  return largest_positions(x, along, shape[along]);
}

}  // namespace

PrimitiveList sorting_primitives() { return list_primitives<kArgsort, kTopK>(); }

}  // namespace detail

Tensor argsort(const Tensor& x, Integer axis) {
  return detail::sorted_positions("argsort", x, axis);
}

Tensor sort(const Tensor& x, Integer axis) {
  return take_along_axis(x, detail::sorted_positions("sort", x, axis), axis);
}

Tensor argsort(const Tensor& x, Integer axis, const SortOptions& options) {
  return detail::sorted_positions("argsort", x, axis, options);
}

Tensor sort(const Tensor& x, Integer axis, const SortOptions& options) {
  return take_along_axis(x, detail::sorted_positions("sort", x, axis, options), axis);
}

TopK topk(const Tensor& x, Integer k, Integer axis) {
  const backend::Sizes shape = detail::checked_sizes("topk", x);
  const std::size_t along = detail::checked_axis("topk", axis, shape);
  if (k < 0 || k > shape[along]) {
    detail::fail<ShapeError>("topk: k is ", std::int64_t{k}, ", and for axis ", along, " of shape ",
                             Shape(shape), " it must be from 0 to ", shape[along]);
  }
  const Tensor indices = detail::largest_positions(x, along, k);
  return {take_along_axis(x, indices, along), indices};
}

}  // namespace tendril
