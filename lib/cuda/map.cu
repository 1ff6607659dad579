#include "cuda/map.cuh"
#include "cuda/view.hpp"

namespace tendril::detail::gpu {
namespace {

using MapWalk = Walk<kMapArrays>;

/// Below this many elements, a second launch for the remainder costs more than packs save.
constexpr std::int64_t kWorthTwoLaunches = 1 << 15;

void move_along(MapPlan& plan, const MapWalk::Axis& axis, std::int64_t steps) {
  for (int array = 0; array < kMapArrays; ++array) {
    if (plan.data[array] != nullptr) {
      plan.data[array] = static_cast<std::byte*>(plan.data[array]) +
                         steps * axis.strides.of[array] * itemsize(plan.dtypes[array]);
    }
  }
}

bool suits_packs(const MapPlan& plan, const MapWalk& walk, int lanes) {
  const auto& [size, strides] = walk.inner();
  if (size < lanes || (size % lanes != 0 && walk.count() < kWorthTwoLaunches)) {
    return false;
  }
  for (int array = 0; array < kMapArrays; ++array) {
    const bool repeats = array > 0 && strides.of[array] == 0;
    const bool is_packed = strides.of[array] == 1 && walk.strides_divide_by(array, lanes, 1) &&
                           is_aligned(plan.data[array], lanes * itemsize(plan.dtypes[array]));
    if (!repeats && !is_packed) {
      return false;
    }
  }
  return true;
}

void launch_walk(Stream& stream, MapKernel kernel, MapPlan& plan, const MapWalk& walk) {
  plan.indexer = walk.indexer();
  plan.count = walk.count();
  launch(stream, kernel, grid_for(stream, plan.count), plan);
}

/// Uses up `walk`.
void map_walk(Stream& stream, const MapKernels& kernels, MapPlan plan, MapWalk& walk) {
  if (!walk.fits_indexer()) {
    for (std::int64_t index = 0; index < walk.axes[0].size; ++index) {
      MapWalk rest;
      for (int axis = 1; axis < walk.rank; ++axis) {
        rest.push(walk.axes[axis].size, walk.axes[axis].strides);
      }
      MapPlan part = plan;
      move_along(part, walk.axes[0], index);
      map_walk(stream, kernels, part, rest);
    }
    return;
  }
  if (kernels.packed != nullptr && suits_packs(plan, walk, kernels.lanes)) {
    const MapWalk::Axis whole = walk.inner();
    walk.step_by(kernels.lanes);
    launch_walk(stream, kernels.packed, plan, walk);
    walk.inner() = {whole.size % kernels.lanes, whole.strides};
    if (walk.inner().size == 0) {
      return;
    }
    move_along(plan, whole, whole.size - walk.inner().size);
  }
  launch_walk(stream, kernels.strided, plan, walk);
}

}  // namespace

void map(Stream& stream, const MapKernels& kernels, const View& out, std::span<const View> inputs) {
  if (out.size() == 0) {
    return;
  }
  MapPlan plan{};
  plan.setting = kernels.setting;
  plan.data[0] = out.data;
  plan.dtypes[0] = out.dtype;
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    plan.data[input + 1] = inputs[input].data;
    plan.dtypes[input + 1] = inputs[input].dtype;
  }
  MapWalk walk;
  for (int axis = 0; axis < out.rank; ++axis) {
    Offsets<kMapArrays> strides{{out.strides[axis]}};
    for (std::size_t input = 0; input < inputs.size(); ++input) {
      const View& view = inputs[input];
      const int own = axis - (out.rank - view.rank);
      strides.of[input + 1] = own < 0 || view.shape[own] == 1 ? 0 : view.strides[own];
    }
    walk.push(out.shape[axis], strides);
  }
  map_walk(stream, kernels, plan, walk);
}

}  // namespace tendril::detail::gpu
