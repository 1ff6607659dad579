#include <array>

#include "cuda/map.cuh"
#include "cuda/view.hpp"

namespace tendril::detail::gpu {
namespace {

using MapWalk = Walk<kMapArrays + 1>;
using ItemBytes = std::array<std::int64_t, kMapArrays>;

void map_walk(Stream& stream, const MapKernel& kernel, MapPlan plan, const ItemBytes& bytes,
              MapWalk walk) {
  if (!walk.fits_indexer()) {
    MapWalk rest;
    for (int axis = 1; axis < walk.rank; ++axis) {
      rest.push(walk.axes[axis].size, walk.axes[axis].strides);
    }
    for (std::int64_t index = 0; index < walk.axes[0].size; ++index) {
      MapPlan part = plan;
      for (int array = 0; array < kMapArrays; ++array) {
        part.arrays[array].data = static_cast<std::byte*>(plan.arrays[array].data) +
                                  index * walk.axes[0].strides.of[array] * bytes[array];
      }
      map_walk(stream, kernel, part, bytes, rest);
    }
    return;
  }
  MapWalk::Axis& row = walk.inner();
  for (int array = 0; array < kMapArrays && bytes[array] != 0; ++array) {
    MapPlan::Array& each = plan.arrays[array];
    each.stride = row.strides.of[array];
    each.is_packed = each.stride == 1 && walk.strides_divide_by(array, kernel.lanes, 1) &&
                     is_aligned(each.data, kernel.lanes * bytes[array]);
  }
  plan.row_length = row.size;
  row.strides.of[kMapArrays] = 1;
  row.size += kernel.lanes - 1;
  walk.step_by(kernel.lanes);
  plan.indexer = walk.indexer();
  plan.count = walk.count();
  launch(stream, kernel.kernel, grid_for(stream, plan.count), plan);
}

}  // namespace

void map(Stream& stream, const MapKernel& kernel, const View& out, std::span<const View> inputs) {
  if (out.size() == 0) {
    return;
  }
  MapPlan plan{};
  plan.setting = kernel.setting;
  plan.arrays[0].data = out.data;
  ItemBytes bytes{itemsize(out.dtype)};
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    plan.arrays[input + 1].data = inputs[input].data;
    plan.arrays[input + 1].number = inputs[input].number;
    bytes[input + 1] = itemsize(inputs[input].dtype);
  }
  MapWalk walk;
  for (int axis = 0; axis < out.rank; ++axis) {
    MapOffsets strides{{out.strides[axis]}};
    for (std::size_t input = 0; input < inputs.size(); ++input) {
      const View& view = inputs[input];
      const int own = axis - (out.rank - view.rank);
      strides.of[input + 1] = own < 0 || view.shape[own] == 1 ? 0 : view.strides[own];
    }
    walk.push(out.shape[axis], strides);
  }
  map_walk(stream, kernel, plan, bytes, walk);
}

}  // namespace tendril::detail::gpu
