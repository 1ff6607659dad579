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

/// An offset in each array, and last the position along the innermost axis.
using MapOffsets = Offsets<kMapArrays + 1>;

/// An item is a pack: adjacent positions along the innermost axis, which share the work of finding
/// their offsets. The last pack of a row may be short.
struct MapPlan {
  struct Array {
    /// Null for an input that is `number`.
    void* data;
    std::uint64_t number;
    /// Between the lanes of a pack.
    std::int64_t stride;
    /// Whether a whole pack moves in one access.
    bool is_packed;
  };

  Indexer<kMapArrays + 1> indexer;
  std::int64_t count;
  std::int64_t row_length;
  Array arrays[kMapArrays];
  /// Whatever else the kernel needs, such as a constant.
  std::uint64_t setting;
};

struct MapKernel {
  void (*kernel)(MapPlan) = nullptr;
  int lanes = 1;
  std::uint64_t setting = 0;
};

/// Fills `out`, which may be strided, from `inputs`, which broadcast to it. An input may be `out`
/// itself, but may not overlap it otherwise.
void map(Stream& stream, const MapKernel& kernel, const View& out, std::span<const View> inputs);

// These two move the first `count` lanes one by one. All kernels share them, and so stay short.

template <int Lanes, class Word>
[[gnu::noinline]] __device__ Pack<Word, Lanes> load_lanes(const Word* from, std::int64_t stride,
                                                          int count) {
  Pack<Word, Lanes> pack{};
#pragma unroll
  for (int lane = 0; lane < Lanes; ++lane, from += lane < count ? stride : 0) {
    pack.lanes[lane] = *from;
  }
  return pack;
}

template <int Lanes, class Word>
[[gnu::noinline]] __device__ void store_lanes(Word* to, std::int64_t stride, int count,
                                              Pack<Word, Lanes> pack) {
#pragma unroll
  for (int lane = 0; lane < Lanes; ++lane) {
    if (lane < count) {
      to[lane * stride] = pack.lanes[lane];
    }
  }
}

template <int Lanes, class T>
__device__ Pack<T, Lanes> load_operand(const MapPlan::Array& array, std::int64_t offset,
                                       int count) {
  using Word = WordOf<sizeof(T)>;
  if (array.is_packed && count == Lanes) {
    return load_pack<Lanes>(static_cast<const T*>(array.data) + offset);
  }
  if (array.stride != 0) {
    return same_bits<Pack<T, Lanes>>(
        load_lanes<Lanes>(static_cast<const Word*>(array.data) + offset, array.stride, count));
  }
  const T element = Source<T>{static_cast<const T*>(array.data), array.number}[offset];
  Pack<T, Lanes> pack;
#pragma unroll
  for (T& lane : pack.lanes) {
    lane = element;
  }
  return pack;
}

template <int Lanes, class Out, class Function, class... In>
__device__ void store_results(const MapPlan::Array& array, std::int64_t offset, int count,
                              const Function& function, Pack<In, Lanes>... operands) {
  using Word = WordOf<sizeof(Out)>;
  Pack<Out, Lanes> results;
#pragma unroll
  for (int lane = 0; lane < Lanes; ++lane) {
    results.lanes[lane] = function(operands.lanes[lane]...);
  }
  if (array.is_packed && count == Lanes) {
    store_pack(static_cast<Out*>(array.data) + offset, results);
  } else {
    store_lanes(static_cast<Word*>(array.data) + offset, array.stride, count,
                same_bits<Pack<Word, Lanes>>(results));
  }
}

template <int Lanes, class Function, class Out, class... In, int... Inputs>
__device__ void map_items(const MapPlan& plan, std::integer_sequence<int, Inputs...> /*inputs*/) {
  const Function function{plan.setting};
#pragma unroll 1
  for (std::int64_t item = first_item(); item < plan.count; item += item_step()) {
    const MapOffsets at = plan.indexer(item);
    const auto count = static_cast<int>(least(plan.row_length - at.of[kMapArrays], Lanes));
    store_results<Lanes, Out>(
        plan.arrays[0], at.of[0], count, function,
        load_operand<Lanes, In>(plan.arrays[Inputs + 1], at.of[Inputs + 1], count)...);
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

template <class Function, class Out, class... In>
MapKernel map_kernel_of(std::uint64_t setting = 0) {
  constexpr int kLanes = kMapLanes<Out, In...>;
  return {map_kernel<kLanes, Function, Out, In...>, kLanes, setting};
}

}  // namespace tendril::detail::gpu
