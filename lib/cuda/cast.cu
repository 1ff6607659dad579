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

/// Kernels that would be the same code are instantiated once.
template <class To, class From>
MapKernel cast_kernel() {
  if constexpr (std::same_as<From, bool>) {
    return cast_kernel<To, std::uint8_t>();
  } else if constexpr (std::integral<From> && std::signed_integral<To>) {
    return cast_kernel<WordOf<sizeof(To)>, From>();
  } else if constexpr (std::signed_integral<From> && std::integral<To> &&
                       sizeof(To) <= sizeof(From)) {
    return cast_kernel<To, WordOf<sizeof(From)>>();
  } else {
    return map_kernel_of<Convert<To>, To, From>();
  }
}

}  // namespace

void cast(Stream& stream, const View& to, const View& from) {
  const MapKernel kernel = with_element_type(from.dtype, [&]<class From>(Tag<From>) {
    return with_element_type(to.dtype, []<class To>(Tag<To>) { return cast_kernel<To, From>(); });
  });
  map(stream, kernel, to, {&from, 1});
}

}  // namespace tendril::detail::gpu
