// The root of the sum of the squares of many arrays, as for the norm of a gradient. No square of a
// float32 overflows or underflows in the float64 that they are added in.

#include <algorithm>
#include <cstdint>
#include <deque>

#include <tendril/backend/builtin_attributes.hpp>

#include "cuda/copy.hpp"
#include "cuda/kernels.hpp"
#include "cuda/parts.cuh"
#include "cuda/rows.cuh"

namespace tendril::detail::gpu {
namespace {

constexpr std::int64_t kElementsPerBlock = std::int64_t{64} * kBlock;

struct Array {
  const void* data;
  std::int64_t size;
  int first_block;
  DType dtype;
};

using Arrays = Parts<Array, sizeof(double*)>;

__device__ double sum_in_block(double value) {
  return team_reduce(value, kBlock, [](double a, double b) { return a + b; });
}

/// This thread's share of the first `count` elements.
template <class T>
__device__ double sum_of_squares(const T* elements, int count) {
  constexpr int kLanes = kPackLanes<T>;
  double total = 0;
  const auto add = [&](T element) {
    const double x = convert<float>(element);
    total = ::fma(x, x, total);
  };
  const bool is_packed = reinterpret_cast<std::uintptr_t>(elements) % kPackBytes == 0;
  const int packed = is_packed ? count / kLanes * kLanes : 0;
#pragma unroll 4
  for (int at = thread_in_block() * kLanes; at < packed; at += kBlock * kLanes) {
    const Pack<T, kLanes> pack = load_pack<kLanes>(elements + at);
#pragma unroll
    for (const T element : pack.lanes) {
      add(element);
    }
  }
  for (int at = packed + thread_in_block(); at < count; at += kBlock) {
    add(elements[at]);
  }
  return total;
}

__global__ void __launch_bounds__(kBlock)
    add_squares(const __grid_constant__ Arrays arrays, double* by_block) {
  const Array& array = arrays.own();
  const std::int64_t first = block_within(array) * kElementsPerBlock;
  const auto count = static_cast<int>(least(array.size - first, kElementsPerBlock));
  const auto share = [&]<class T>(Tag<T>) {
    return sum_of_squares(static_cast<const T*>(array.data) + first, count);
  };
  const double total = sum_in_block(array.dtype == DType::float32   ? share(Tag<float>{})
                                    : array.dtype == DType::float16 ? share(Tag<Float16>{})
                                                                    : share(Tag<BFloat16>{}));
  if (thread_in_block() == 0) {
    by_block[blockIdx.x] = total;
  }
}

__global__ void __launch_bounds__(kBlock)
    take_root(float* out, const double* by_block, std::int64_t count, double divisor) {
  double total = 0;
  for (std::int64_t block = thread_in_block(); block < count; block += kBlock) {
    total += by_block[block];
  }
  total = sum_in_block(total);
  if (thread_in_block() == 0) {
    *out = static_cast<float>(::sqrt(total / divisor));
  }
}

/// The same elements with the axes in the order of their memory, so that a transpose is dense.
View in_memory_order(View view) {
  for (int axis = 1; axis < view.rank; ++axis) {
    for (int at = axis; at > 0 && view.strides[at - 1] < view.strides[at]; --at) {
      view = swapped(view, at - 1, at);
    }
  }
  return view;
}

void root_of_squares(Stream& stream, const Job& job) {
  std::int64_t count = 0;
  for (const View& input : job.inputs) {
    count += divide_up(input.size(), kElementsPerBlock);
  }
  const Scratch<double> by_block(stream, count);
  double* next = by_block.get();
  Arrays arrays;
  std::deque<Dense> dense;
  const auto submit = [&] {
    launch(stream, add_squares, {arrays.blocks, kBlock, kTeamSharedBytes}, arrays, next);
    next += arrays.blocks;
    arrays = {};
    dense.clear();
  };
  for (const View& input : job.inputs) {
    const std::int64_t blocks = divide_up(input.size(), kElementsPerBlock);
    if (!arrays.has_room(blocks)) {
      submit();
    }
    if (blocks > 0) {
      const void* data = dense.emplace_back(stream, in_memory_order(input)).as<void>();
      arrays.add({data, input.size(), 0, input.dtype}, blocks);
    }
  }
  submit();
  launch(stream, take_root, {1, kBlock, kTeamSharedBytes}, job.outputs[0].as<float>(),
         by_block.get(), count, job.attributes<backend::MomentAttributes>().divisor);
}

bool is_at_most_float32(const Job& job) {
  return std::ranges::all_of(job.inputs, [](const View& input) {
    return is_floating(input.dtype) && input.dtype != float64;
  });
}

}  // namespace

Entries squares_kernels() {
  static constexpr Entry kEntries[] = {{"root_of_squares", root_of_squares, is_at_most_float32}};
  return kEntries;
}

}  // namespace tendril::detail::gpu
