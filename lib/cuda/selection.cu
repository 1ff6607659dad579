#include <array>
#include <cstdint>

#include "cuda/copy.hpp"
#include "cuda/fault.cuh"
#include "cuda/indexer.cuh"
#include "cuda/launch.cuh"
#include "cuda/selection.hpp"

namespace tendril::detail::gpu {
namespace {

/// How many index arrays one launch reads.
constexpr int kGroup = 4;

struct Plan {
  Indexer<kGroup> indexer;
  std::int64_t count;
  int arrays;
  const std::int64_t* indices[kGroup];
  std::int64_t sizes[kGroup];
  std::int64_t strides[kGroup];
  /// Whether an earlier group has written `offsets`.
  bool continues;
  std::int64_t* offsets;
  std::int64_t invalid;
  FaultReport report;
};

__global__ void __launch_bounds__(kBlock) add_offsets(const __grid_constant__ Plan plan) {
  for (std::int64_t item = first_item(); item < plan.count; item += item_step()) {
    const Offsets<kGroup> at = plan.indexer(item);
    std::int64_t offset = plan.continues ? plan.offsets[item] : 0;
    bool is_valid = !plan.continues || offset != plan.invalid;
#pragma unroll
    for (int array = 0; array < kGroup; ++array) {
      if (array < plan.arrays && is_valid) {
        const std::int64_t index = plan.indices[array][at.of[array]];
        const std::int64_t size = plan.sizes[array];
        is_valid = index >= -size && index < size;
        if (is_valid) {
          offset += (index < 0 ? index + size : index) * plan.strides[array];
        } else {
          plan.report(index, size);
        }
      }
    }
    plan.offsets[item] = is_valid ? offset : plan.invalid;
  }
}

}  // namespace

Scratch<std::int64_t> selected_offsets(Stream& stream, const Selection& selection, Sizes shape,
                                       std::int64_t invalid) {
  Plan plan{};
  plan.count = dense_view(nullptr, shape, int64).size();
  Scratch<std::int64_t> offsets(stream, plan.count);
  if (plan.count == 0) {
    return offsets;
  }
  plan.offsets = offsets.get();
  plan.invalid = invalid;
  plan.report = {stream, selection.op};

  for (int axis = selection.axis; axis < selection.end_axis(); axis += kGroup) {
    plan.arrays = least(selection.end_axis() - axis, kGroup);
    std::array<View, kGroup> views;
    std::array<Scratch<std::int64_t>, kGroup> copies;
    for (int array = 0; array < plan.arrays; ++array) {
      views[array] = broadcast(selection.indices[axis - selection.axis + array], shape);
      if (shape.size() > kIndexerAxes) {
        copies[array] = Scratch<std::int64_t>(stream, plan.count);
        const View dense = dense_view(copies[array].get(), shape, int64);
        copy(stream, dense, views[array]);
        views[array] = dense;
      }
      plan.indices[array] = views[array].as<const std::int64_t>();
      plan.sizes[array] = selection.array.shape[axis + array];
      plan.strides[array] = selection.array.strides[axis + array];
    }
    Walk<kGroup> walk;
    for (std::size_t along = 0; along < shape.size(); ++along) {
      Offsets<kGroup> strides{};
      for (int array = 0; array < plan.arrays; ++array) {
        strides.of[array] = views[array].strides[along];
      }
      walk.push(shape[along], strides);
    }
    plan.indexer = walk.indexer();
    launch(stream, add_offsets, grid_for(stream, plan.count), plan);
    plan.continues = true;
  }
  stream.expect_index_fault();
  return offsets;
}

}  // namespace tendril::detail::gpu
