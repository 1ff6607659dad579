#include "cuda/cast.hpp"
#include "cuda/map.cuh"

namespace tendril::detail::gpu {
namespace {

template <class To>
struct Convert {
  std::uint64_t unused;

  template <class From>
  __device__ To operator()(From x) const {
    return convert<To>(x);
  }
};

template <class Wide>
__global__ void __launch_bounds__(kBlock) strided_cast(const __grid_constant__ MapPlan plan) {
  for (std::int64_t item = first_item(); item < plan.count; item += item_step()) {
    const Offsets<kMapArrays> at = plan.indexer(item);
    store_as(plan.data[0], at.of[0], plan.dtypes[0],
             load_as<Wide>(plan.data[1], at.of[1], plan.dtypes[1]));
  }
}

/// Kernels that would be the same code are instantiated once.
template <class To, class From>
MapKernels cast_kernels(MapKernel strided) {
  if constexpr (std::same_as<From, bool>) {
    return cast_kernels<To, std::uint8_t>(strided);
  } else if constexpr (std::integral<From> && std::signed_integral<To>) {
    return cast_kernels<WordOf<sizeof(To)>, From>(strided);
  } else if constexpr (std::signed_integral<From> && std::integral<To> &&
                       sizeof(To) <= sizeof(From)) {
    return cast_kernels<To, WordOf<sizeof(From)>>(strided);
  } else {
    return packed_or<Convert<To>, To, From>(strided);
  }
}

}  // namespace

void cast(Stream& stream, const View& to, const View& from) {
  const MapKernel strided = with_wide_type(
      from.dtype, []<class Wide>(Tag<Wide>) -> MapKernel { return strided_cast<Wide>; });
  const MapKernels kernels = with_element_type(from.dtype, [&]<class From>(Tag<From>) {
    return with_element_type(to.dtype,
                             [&]<class To>(Tag<To>) { return cast_kernels<To, From>(strided); });
  });
  map(stream, kernels, to, {&from, 1});
}

}  // namespace tendril::detail::gpu
