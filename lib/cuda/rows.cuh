#pragma once

// What the kernels over dense floating rows share: packs of working values, and whether they fit.

#include <cstdint>
#include <initializer_list>

#include <math.h>  // NOLINT(modernize-deprecated-headers): CUDA's overloads are the global ones.

#include "cuda/teams.cuh"
#include "cuda/view.hpp"

namespace tendril::detail::gpu {

/// The rows of `x` along its last axis, in the widest packs that suit them and all of `arrays`.
inline Rows rows_of(const View& x, std::initializer_list<const void*> arrays) {
  const std::int64_t length = x.sizes().back();
  const auto lanes = static_cast<int>(kPackBytes / itemsize(x.dtype));
  bool packed = length % lanes == 0;
  for (const void* array : arrays) {
    packed = packed && is_aligned(array, kPackBytes);
  }
  return {x.size(0, x.rank - 1), length, packed ? lanes : 1};
}

/// Stores `function` of each lane of the packs at `from`.
template <int Lanes, class T, class Function, class... In>
__device__ void transform_pack(T* to, const Function& function, const In*... from) {
  const auto transform = [&](const auto&... packs) {
    Pack<T, Lanes> results;
#pragma unroll
    for (int lane = 0; lane < Lanes; ++lane) {
      results.lanes[lane] = convert<T>(function(convert<Working<T>>(packs.lanes[lane])...));
    }
    store_pack(to, results);
  };
  transform(load_pack<Lanes>(from)...);
}

/// The sum of `function` over the lanes of the packs at `from`.
template <int Lanes, class Function, class T, class... Others>
__device__ Working<T> sum_pack(const Function& function, const T* from, const Others*... others) {
  const auto add_up = [&](const auto&... packs) {
    Working<T> total = 0;
#pragma unroll
    for (int lane = 0; lane < Lanes; ++lane) {
      total += function(convert<Working<T>>(packs.lanes[lane])...);
    }
    return total;
  };
  return add_up(load_pack<Lanes>(from), load_pack<Lanes>(others)...);
}

}  // namespace tendril::detail::gpu
