// Conversions change the width of lanes, which the compiler's vectoriser does well and xsimd 8.1
// not at all. So these are plain loops over branch-free functions of one element.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "cpu/isa/halves.hpp"
#include "cpu/isa/vector.hpp"
#include "cpu/layout/copy_kernels.hpp"

namespace tendril::detail::cpu::isa {
namespace {

template <class To, class From, To (*Function)(From)>
[[gnu::noinline]] void each(void* __restrict to, const void* __restrict from, std::int64_t count) {
  for (std::int64_t index = 0; index < count; ++index) {
    static_cast<To*>(to)[index] = Function(static_cast<const From*>(from)[index]);
  }
}

template <std::size_t Width>
void copy_bytes(void* to, const void* from, std::int64_t count) {
  if (count > 0) {
    std::memcpy(to, from, static_cast<std::size_t>(count) * Width);
  }
}

template <class To, class From>
To plain_cast(From value) {
  return static_cast<To>(value);
}

template <class From>
std::uint8_t is_nonzero(From value) {
  return value != 0 ? 1 : 0;
}

template <class To, class From>
To saturate(From value) {
  using Limits = std::numeric_limits<To>;
  constexpr From kLowest = Limits::min();
  constexpr From kBeyond = 2 * static_cast<From>(To{1} << (Limits::digits - 1));
  const From raised = value < kLowest ? kLowest : value;
  const To truncated = static_cast<To>(raised < kBeyond ? raised : 0);
  return value >= kBeyond ? Limits::max() : truncated;
}

template <class To, class From>
To through_int32(From value) {
  return static_cast<To>(static_cast<std::int32_t>(value));
}

#if defined(TENDRIL_ISA_AVX2)
constexpr bool kLacksInt64Conversions = true;
#else
constexpr bool kLacksInt64Conversions = false;
#endif

/// Converts a block through 32 bits, and again one by one if that lost anything.
template <class To>
void from_int64(void* __restrict target, const void* __restrict source, std::int64_t count) {
  constexpr std::int64_t kBlock = 512;
  for (std::int64_t first = 0; first < count; first += kBlock) {
    const std::int64_t length = std::min(kBlock, count - first);
    const std::int64_t* from = static_cast<const std::int64_t*>(source) + first;
    To* to = static_cast<To*>(target) + first;
    std::uint64_t shifted = 0;
    for (std::int64_t index = 0; index < length; ++index) {
      shifted |= static_cast<std::uint64_t>(from[index]) + 0x8000'0000;
      to[index] = through_int32<To>(from[index]);
    }
    if (shifted >> 32 != 0) {
      each<To, std::int64_t, plain_cast<To, std::int64_t>>(to, from, length);
    }
  }
}

/// Most blocks fit in 32 bits, which every set converts to in one instruction. The others are
/// converted again, with saturation.
template <class To, class From>
void to_wide_integers(void* __restrict target, const void* __restrict source, std::int64_t count) {
  constexpr std::int64_t kBlock = 512;
  using Bits = std::make_signed_t<BitsOf<From>>;
  for (std::int64_t first = 0; first < count; first += kBlock) {
    const std::int64_t length = std::min(kBlock, count - first);
    const From* from = static_cast<const From*>(source) + first;
    To* to = static_cast<To*>(target) + first;
    Bits all_fit = -1;
#pragma GCC unroll 4
    for (std::int64_t index = 0; index < length; ++index) {
      const Bits fits = std::abs(from[index]) < From{0x1p31} ? -1 : 0;
      all_fit &= fits;
      to[index] = through_int32<To>(std::bit_cast<From>(std::bit_cast<Bits>(from[index]) & fits));
    }
    if (all_fit == 0) {
      each<To, From, saturate<To, From>>(to, from, length);
    }
  }
}

/// Truncates, and sets the last bit if anything was lost. Rounding that again, to a type at least
/// two bits narrower, gives what rounding the original would have.
template <class From>
float round_to_odd(From value) {
  if constexpr (std::same_as<From, double>) {
    const auto nearest = static_cast<float>(value);
    const std::uint32_t truncated =
        std::bit_cast<std::uint32_t>(nearest) - (std::abs(nearest) > std::abs(value) ? 1 : 0);
    return std::bit_cast<float>(truncated | (nearest != value ? 1 : 0));
  } else if constexpr (sizeof(From) == 8) {
    // First to the 53 bits of a double, in the same way.
    constexpr From kLow = 0x7ff;
    const bool fits = std::abs(static_cast<double>(value)) < 0x1p53;
    const From odd = (value | ((value & kLow) + kLow)) & ~kLow;
    return round_to_odd(static_cast<double>(fits ? value : odd));
  } else {
    return round_to_odd(static_cast<double>(value));
  }
}

float from_bfloat16(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

std::uint16_t to_bfloat16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t rounded = bits + 0x7fff + ((bits >> 16) & 1);
  return static_cast<std::uint16_t>((std::isnan(value) ? bits | 0x40'0000 : rounded) >> 16);
}

#if defined(TENDRIL_ISA_AVX2)

/// g++ 12 would narrow each term and mask on its own.
void narrow_bfloat16(void* target, const void* source, std::int64_t count) {
  auto* to = static_cast<std::uint16_t*>(target);
  const auto* from = static_cast<const float*>(source);
  const auto narrow = [from](std::int64_t index) {
    const Vector<float> value = Vector<float>::load(from + index);
    const Vector<std::uint32_t> bits = value.bits();
    return select(is_nan(value), bits | 0x40'0000, bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
  };
  std::int64_t index = 0;
  for (; index + 16 <= count; index += 16) {
    const __m256i packed = _mm256_packus_epi32(narrow(index).batch, narrow(index + 8).batch);
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + index),
                        _mm256_permute4x64_epi64(packed, _MM_SHUFFLE(3, 1, 2, 0)));
  }
  each<std::uint16_t, float, to_bfloat16>(to + index, from + index, count - index);
}

#else

constexpr Conversion narrow_bfloat16 = each<std::uint16_t, float, to_bfloat16>;

#endif

void widen_float16(void* target, const void* source, std::int64_t count) {
  auto* to = static_cast<float*>(target);
  const auto* from = static_cast<const Float16*>(source);
  std::int64_t index = 0;
  for (; index + kLanes<float> <= count; index += kLanes<float>) {
    load_as<float>(from + index).store(to + index);
  }
  if (index < count) {
    store_partial(to + index, load_partial_as<float>(from + index, count - index), count - index);
  }
}

#if defined(TENDRIL_ISA_AVX512) || defined(TENDRIL_ISA_AVX2)

void narrow_float16(void* target, const void* source, std::int64_t count) {
  auto* to = static_cast<std::uint16_t*>(target);
  const auto* from = static_cast<const float*>(source);
  std::int64_t index = 0;
  for (; index + 8 <= count; index += 8) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to + index),
                     _mm256_cvtps_ph(_mm256_loadu_ps(from + index), _MM_FROUND_TO_NEAREST_INT));
  }
  for (; index < count; ++index) {
    to[index] = _cvtss_sh(from[index], _MM_FROUND_TO_NEAREST_INT);
  }
}

#else

#if defined(__aarch64__)

std::uint16_t to_float16(float value) {
  const auto half = static_cast<__fp16>(value);
  return std::bit_cast<std::uint16_t>(half);
}

#else

/// The difference between the two exponent biases, in a float's exponent field.
constexpr std::uint32_t kRebias = (127 - 15) << 23;

std::uint16_t to_float16(float value) {
  const float magnitude = std::abs(value);
  const auto bits = std::bit_cast<std::uint32_t>(magnitude);
  const std::uint32_t normal = (bits - kRebias + 0xfff + ((bits >> 13) & 1)) >> 13;
  // The ulp of 0.5 is the smallest float16, so the addition does the rounding.
  const std::uint32_t subnormal = std::bit_cast<std::uint32_t>(magnitude + 0.5F) & 0x7ff;
  const std::uint32_t finite = magnitude < 0x1p-14F ? subnormal : normal;
  const std::uint32_t special = std::isnan(value) ? 0x7e00 : 0x7c00;
  const std::uint32_t sign = (std::bit_cast<std::uint32_t>(value) >> 16) & 0x8000;
  return static_cast<std::uint16_t>((magnitude < 0x1p16F ? finite : special) | sign);
}

#endif

constexpr Conversion narrow_float16 = each<std::uint16_t, float, to_float16>;

#endif

template <std::size_t ToWidth, Conversion Second, std::size_t FromWidth, Conversion First>
void through_float(void* to, const void* from, std::int64_t count) {
  constexpr std::int64_t kBlock = 512;
  alignas(64) float block[kBlock];
  for (std::int64_t index = 0; index < count; index += kBlock) {
    const std::int64_t length = std::min(kBlock, count - index);
    First(block, static_cast<const std::byte*>(from) + index * std::int64_t{FromWidth}, length);
    Second(static_cast<std::byte*>(to) + index * std::int64_t{ToWidth}, block, length);
  }
}

template <class To, class From>
constexpr Conversion conversion() {
  constexpr bool kWraps = std::integral<From> && std::integral<To> && !std::same_as<To, bool>;
  if constexpr (std::same_as<To, From> || (kWraps && sizeof(To) == sizeof(From))) {
    return copy_bytes<sizeof(To)>;
  } else if constexpr (std::same_as<From, bool>) {
    return conversion<To, std::uint8_t>();
  } else if constexpr (Half<From> && std::same_as<To, float>) {
    return std::same_as<From, Float16> ? widen_float16 : each<float, std::uint16_t, from_bfloat16>;
  } else if constexpr (Half<To> && std::same_as<From, float>) {
    return std::same_as<To, Float16> ? narrow_float16 : narrow_bfloat16;
  } else if constexpr (Half<To> && sizeof(From) >= 4) {
    return through_float<2, conversion<To, float>(), sizeof(From),
                         each<float, From, round_to_odd<From>>>;
  } else if constexpr (Half<To> || Half<From>) {
    return through_float<sizeof(To), conversion<To, float>(), sizeof(From),
                         conversion<float, From>()>;
  } else if constexpr (std::same_as<To, bool>) {
    using Source = std::conditional_t<std::integral<From>, BitsOf<From>, From>;
    return each<std::uint8_t, Source, is_nonzero<Source>>;
  } else if constexpr (std::floating_point<To> && std::same_as<From, std::int64_t> &&
                       kLacksInt64Conversions) {
    return from_int64<To>;
  } else if constexpr (std::floating_point<To>) {
    return each<To, From, plain_cast<To, From>>;
  } else if constexpr (std::floating_point<From> && std::signed_integral<To> && sizeof(To) >= 4) {
    return to_wide_integers<To, From>;
  } else if constexpr (std::floating_point<From>) {
    return each<To, From, saturate<To, From>>;
  } else {
    // Only the sign of a source that is widened makes a difference.
    using Source = std::conditional_t<(sizeof(To) < sizeof(From)), BitsOf<From>, From>;
    return each<BitsOf<To>, Source, plain_cast<BitsOf<To>, Source>>;
  }
}

template <class... Types>
struct AllPairs {
  template <class To>
  static constexpr std::array<Conversion, kDTypeCount> kInto = {conversion<To, Types>()...};
  static constexpr ConversionKernels kernels() { return {{kInto<Types>...}}; }
};

}  // namespace

// In the order of DType.
extern constexpr ConversionKernels kConversionKernels =
    AllPairs<bool, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
             std::uint16_t, std::uint32_t, std::uint64_t, Float16, BFloat16, float,
             double>::kernels();

}  // namespace tendril::detail::cpu::isa
