#pragma once

// The C++ types of elements, conversions between them, and their loads and stores.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <tendril/dtype.hpp>

namespace tendril::detail::gpu {

enum class Float16 : std::uint16_t {};
enum class BFloat16 : std::uint16_t {};

template <class T>
concept Half = std::same_as<T, Float16> || std::same_as<T, BFloat16>;

/// The unsigned integer of a width.
template <std::size_t Bytes>
using WordOf =
    std::conditional_t<Bytes <= 2, std::conditional_t<Bytes == 1, std::uint8_t, std::uint16_t>,
                       std::conditional_t<Bytes == 4, std::uint32_t, std::uint64_t>>;

/// The type that elements of type `T` are computed in: itself, or one of 32 bits.
template <class T>
using Working = std::conditional_t<
    (sizeof(T) >= 4), T,
    std::conditional_t<Half<T>, float,
                       std::conditional_t<std::is_signed_v<T>, std::int32_t, std::uint32_t>>>;

template <class T>
struct Tag {
  using Type = T;
};

/// Calls `use(Tag<T>{})` with the element type of a floating dtype.
template <class Use>
auto with_floating_type(DType dtype, const Use& use) {
  switch (dtype) {
    case DType::float16:
      return use(Tag<Float16>{});
    case DType::bfloat16:
      return use(Tag<BFloat16>{});
    case DType::float32:
      return use(Tag<float>{});
    default:
      return use(Tag<double>{});
  }
}

/// The same for bool and the integers.
template <class Use>
auto with_integer_type(DType dtype, const Use& use) {
  switch (dtype) {
    case DType::int8:
      return use(Tag<std::int8_t>{});
    case DType::int16:
      return use(Tag<std::int16_t>{});
    case DType::int32:
      return use(Tag<std::int32_t>{});
    case DType::int64:
      return use(Tag<std::int64_t>{});
    case DType::uint8:
      return use(Tag<std::uint8_t>{});
    case DType::uint16:
      return use(Tag<std::uint16_t>{});
    case DType::uint32:
      return use(Tag<std::uint32_t>{});
    case DType::uint64:
      return use(Tag<std::uint64_t>{});
    default:
      return use(Tag<bool>{});
  }
}

template <class Use>
auto with_element_type(DType dtype, const Use& use) {
  return is_floating(dtype) ? with_floating_type(dtype, use) : with_integer_type(dtype, use);
}

/// The same with a type that holds every value of the dtype: float, double, int64 or uint64. Four
/// kernels over `load_as` and `store_as` thus serve all thirteen dtypes.
template <class Use>
auto with_wide_type(DType dtype, const Use& use) {
  if (is_floating(dtype)) {
    return dtype == DType::float64 ? use(Tag<double>{}) : use(Tag<float>{});
  }
  return is_signed_integer(dtype) ? use(Tag<std::int64_t>{}) : use(Tag<std::uint64_t>{});
}

/// The unsigned dtype of the same width, for moving elements unread.
constexpr DType raw_dtype(DType dtype) {
  const std::int64_t bytes = itemsize(dtype);
  return bytes <= 2 ? (bytes == 1 ? DType::uint8 : DType::uint16)
                    : (bytes == 4 ? DType::uint32 : DType::uint64);
}

/// Calls `use(Tag<T>{})` with the unsigned integer of the dtype's width.
template <class Use>
auto with_word_type(DType dtype, const Use& use) {
  if (itemsize(dtype) <= 2) {
    return itemsize(dtype) == 1 ? use(Tag<std::uint8_t>{}) : use(Tag<std::uint16_t>{});
  }
  return itemsize(dtype) == 4 ? use(Tag<std::uint32_t>{}) : use(Tag<std::uint64_t>{});
}

template <class To, class From>
  requires(sizeof(To) == sizeof(From))
__host__ __device__ To same_bits(From from) {
  To to;
  memcpy(&to, &from, sizeof(to));
  return to;
}

template <class T>
__host__ __device__ bool is_not_a_number(T x) {
  if constexpr (std::floating_point<T>) {
    return x != x;  // NOLINT(misc-redundant-expression)
  } else {
    return false;
  }
}

/// Truncates, and sets the last bit if anything was lost. Rounding that again, to a half type,
/// gives what rounding the original would have.
template <class From>
__host__ __device__ float rounded_to_odd(From x) {
  if constexpr (std::same_as<From, float> || sizeof(From) <= 2) {
    return static_cast<float>(x);
  } else if constexpr (std::same_as<From, double>) {
    const auto nearest = static_cast<float>(x);
    const bool outward = x < 0 ? nearest < x : nearest > x;
    const std::uint32_t truncated = same_bits<std::uint32_t>(nearest) - (outward ? 1U : 0U);
    return same_bits<float>(truncated | (nearest != x ? 1U : 0U));
  } else if constexpr (sizeof(From) == 8) {
    constexpr From kLow = 0x7ff;
    const auto nearest = static_cast<double>(x);
    const From odd = (x | ((x & kLow) + kLow)) & ~kLow;
    return rounded_to_odd(nearest > -0x1p53 && nearest < 0x1p53 ? nearest
                                                                : static_cast<double>(odd));
  } else {
    return rounded_to_odd(static_cast<double>(x));
  }
}

/// Converts as `astype` does: floating point rounds to nearest even, and goes to integers by
/// truncating and saturating, with 0 for NaN. Integers wrap. Anything but zero is true.
template <class To, class From>
__host__ __device__ To convert(From x) {
  if constexpr (std::same_as<To, From>) {
    return x;
  } else if constexpr (std::same_as<From, Float16>) {
    return convert<To>(__half2float(__ushort_as_half(static_cast<std::uint16_t>(x))));
  } else if constexpr (std::same_as<From, BFloat16>) {
    return convert<To>(same_bits<float>(static_cast<std::uint32_t>(x) << 16));
  } else if constexpr (std::same_as<To, Float16>) {
    return Float16{__half_as_ushort(__float2half_rn(rounded_to_odd(x)))};
  } else if constexpr (std::same_as<To, BFloat16>) {
    return BFloat16{__bfloat16_as_ushort(__float2bfloat16_rn(rounded_to_odd(x)))};
  } else if constexpr (std::same_as<To, bool>) {
    return x != 0;
  } else if constexpr (std::integral<To> && std::floating_point<From>) {
    using Limits = std::numeric_limits<To>;
    constexpr auto kLowest = static_cast<From>(Limits::min());
    constexpr From kBeyond = 2 * static_cast<From>(To{1} << (Limits::digits - 1));
    const From raised = x < kLowest ? kLowest : x;
    return raised < kBeyond ? static_cast<To>(raised) : x >= kBeyond ? Limits::max() : To{0};
  } else {
    return static_cast<To>(x);
  }
}

/// Adjacent elements that move in one access. Its address must be a multiple of its size.
template <class T, int Lanes>
struct alignas(sizeof(T) * Lanes) Pack {
  T lanes[Lanes];
};

inline constexpr int kPackBytes = 16;

/// How many elements fill the widest access.
template <class T>
inline constexpr int kPackLanes = kPackBytes / sizeof(T);

template <int Lanes, class T>
__device__ Pack<T, Lanes> load_pack(const T* from) {
  // clang's sanitizer checks the alignment of a reference, but not of a copy.
  const auto& pack = *reinterpret_cast<const Pack<T, Lanes>*>(from);
  return pack;
}

template <int Lanes, class T>
__device__ void store_pack(T* to, const Pack<T, Lanes>& pack) {
  *reinterpret_cast<Pack<T, Lanes>*>(to) = pack;
}

/// An input that is in memory, or else travels with the kernel's arguments. See `View::number`.
template <class T>
struct Source {
  const T* address;
  std::uint64_t number;

  __device__ T operator[](std::int64_t offset) const {
    return address != nullptr ? address[offset]
                              : same_bits<T>(static_cast<WordOf<sizeof(T)>>(number));
  }
};

/// Element `offset` of an array whose dtype `with_wide_type` maps to `Wide`.
template <class Wide>
__device__ Wide load_as(const void* data, std::int64_t offset, DType dtype) {
  const auto load = [&](auto tag) {
    return convert<Wide>(static_cast<const typename decltype(tag)::Type*>(data)[offset]);
  };
  if constexpr (std::same_as<Wide, double>) {
    return load(Tag<double>{});
  } else if constexpr (std::same_as<Wide, float>) {
    return dtype == DType::float32   ? load(Tag<float>{})
           : dtype == DType::float16 ? load(Tag<Float16>{})
                                     : load(Tag<BFloat16>{});
  } else if constexpr (std::same_as<Wide, std::int64_t>) {
    return dtype == DType::int64   ? load(Tag<std::int64_t>{})
           : dtype == DType::int32 ? load(Tag<std::int32_t>{})
           : dtype == DType::int16 ? load(Tag<std::int16_t>{})
                                   : load(Tag<std::int8_t>{});
  } else {
    return dtype == DType::uint64   ? load(Tag<std::uint64_t>{})
           : dtype == DType::uint32 ? load(Tag<std::uint32_t>{})
           : dtype == DType::uint16 ? load(Tag<std::uint16_t>{})
                                    : load(Tag<std::uint8_t>{});
  }
}

/// Converts `value` and stores it as element `offset` of an array of any dtype.
template <class Wide>
__host__ __device__ void store_as(void* data, std::int64_t offset, DType dtype, Wide value) {
  const auto store = [&](auto tag) {
    using T = typename decltype(tag)::Type;
    static_cast<T*>(data)[offset] = convert<T>(value);
  };
  switch (dtype) {
    case DType::bool_:
      return store(Tag<bool>{});
    case DType::int8:
      return store(Tag<std::int8_t>{});
    case DType::int16:
      return store(Tag<std::int16_t>{});
    case DType::int32:
      return store(Tag<std::int32_t>{});
    case DType::int64:
      return store(Tag<std::int64_t>{});
    case DType::uint8:
      return store(Tag<std::uint8_t>{});
    case DType::uint16:
      return store(Tag<std::uint16_t>{});
    case DType::uint32:
      return store(Tag<std::uint32_t>{});
    case DType::uint64:
      return store(Tag<std::uint64_t>{});
    case DType::float16:
      return store(Tag<Float16>{});
    case DType::bfloat16:
      return store(Tag<BFloat16>{});
    case DType::float32:
      return store(Tag<float>{});
    default:  // No kernel sees a complex dtype.
      return store(Tag<double>{});
  }
}

}  // namespace tendril::detail::gpu
