#pragma once

// Kernels that compute each element of one array from the same element of up to three others.

#include <cstdint>
#include <span>
#include <utility>

#include "cuda/elements.cuh"
#include "cuda/indexer.cuh"
#include "cuda/launch.cuh"

namespace tendril::detail::gpu {

/// The output, then the inputs.
inline constexpr int kMapArrays = 4;

struct MapPlan {
  Indexer<kMapArrays> indexer;
  /// Of packs, or of elements.
  std::int64_t count;
  void* data[kMapArrays];
  /// For a kernel that is not compiled for its dtypes.
  DType dtypes[kMapArrays];
  /// Whatever else the kernel needs, such as a constant or the number of a formula.
  std::uint64_t setting;
};

using MapKernel = void (*)(MapPlan);

struct MapKernels {
  /// Takes one element at a time, with any strides.
  MapKernel strided = nullptr;
  /// May be null. It needs aligned arrays whose innermost stride is 1, or 0 for an input.
  MapKernel packed = nullptr;
  int lanes = 1;
  std::uint64_t setting = 0;
};

/// Fills `out`, which may be strided, from `inputs`, which broadcast to it. An input may be `out`
/// itself, but may not overlap it otherwise.
void map(Stream& stream, const MapKernels& kernels, const View& out, std::span<const View> inputs);

/// A pack of input number `Array`, or its one element in every lane.
template <int Lanes, class T, int Array>
__device__ Pack<T, Lanes> load_operand(const MapPlan& plan, const Offsets<kMapArrays>& at) {
  const T* from = static_cast<const T*>(plan.data[Array]) + at.of[Array];
  if (Lanes == 1 || plan.indexer.strides[0].of[Array] != 0) {
    return load_pack<Lanes>(from);
  }
  const T element = *from;
  Pack<T, Lanes> pack;
#pragma unroll
  for (T& lane : pack.lanes) {
    lane = element;
  }
  return pack;
}

template <int Lanes, class Out, class Function, class... In>
__device__ void store_results(Out* to, const Function& function, Pack<In, Lanes>... operands) {
  Pack<Out, Lanes> results;
#pragma unroll
  for (int lane = 0; lane < Lanes; ++lane) {
    results.lanes[lane] = function(operands.lanes[lane]...);
  }
  store_pack(to, results);
}

template <int Lanes, class Function, class Out, class... In, int... Inputs>
__device__ void map_items(const MapPlan& plan, std::integer_sequence<int, Inputs...> /*inputs*/) {
  const Function function{plan.setting};
#pragma unroll 1
  for (std::int64_t item = first_item(); item < plan.count; item += item_step()) {
    const Offsets<kMapArrays> at = plan.indexer(item);
    store_results<Lanes>(static_cast<Out*>(plan.data[0]) + at.of[0], function,
                         load_operand<Lanes, In, Inputs + 1>(plan, at)...);
  }
}

/// `Function` is made from the plan's setting, and gives an `Out` for one of each `In`.
template <int Lanes, class Function, class Out, class... In>
__global__ void __launch_bounds__(kBlock) map_kernel(const __grid_constant__ MapPlan plan) {
  map_items<Lanes, Function, Out, In...>(plan, std::make_integer_sequence<int, sizeof...(In)>{});
}

/// Enough lanes for the widest of the types to move 16 bytes at a time.
template <class... Types>
inline constexpr int kMapLanes = [] {
  int lanes = kPackBytes;
  ((lanes = least(lanes, kPackLanes<Types>)), ...);
  return lanes;
}();

/// The packed kernel of `Function`, with `strided` for what that cannot do.
template <class Function, class Out, class... In>
MapKernels packed_or(MapKernel strided, std::uint64_t setting = 0) {
  constexpr int kLanes = kMapLanes<Out, In...>;
  return {strided, map_kernel<kLanes, Function, Out, In...>, kLanes, setting};
}

/// Both kernels of `Function`.
template <class Function, class Out, class... In>
MapKernels map_kernels(std::uint64_t setting = 0) {
  return packed_or<Function, Out, In...>(map_kernel<1, Function, Out, In...>, setting);
}

}  // namespace tendril::detail::gpu
