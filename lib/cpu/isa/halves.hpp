#pragma once

// Half-precision numbers are widened as they are loaded, so they need no conversion pass.

#include <concepts>
#include <cstdint>
#include <cstring>

#include "cpu/isa/lanes.hpp"
#include "cpu/runtime/half_types.hpp"

namespace tendril::detail::cpu::isa {

/// The bits of one half in the lower part of each lane.
[[gnu::always_inline]] inline Vector<std::uint32_t> load_half_bits(const void* from) {
#if defined(TENDRIL_ISA_AVX512)
  // g++ 12 would convert each half of the vector on its own.
  const __m512i wide =
      _mm512_maskz_cvtepu16_epi32(0xffff, _mm256_loadu_si256(static_cast<const __m256i*>(from)));
#elif defined(TENDRIL_ISA_AVX2)
  const __m256i wide = _mm256_cvtepu16_epi32(_mm_loadu_si128(static_cast<const __m128i*>(from)));
#else
  Native<std::uint16_t, Vector<float>::kLanes> narrow;
  std::memcpy(&narrow, from, sizeof(narrow));
  const auto wide = __builtin_convertvector(narrow, Native<std::uint32_t>);
#endif
  return Vector<std::uint32_t>::from_register(wide);
}

[[gnu::always_inline]] inline Vector<float> load_float16(const void* from) {
#if defined(TENDRIL_ISA_AVX512)
  return Vector<float>::from_register(
      _mm512_maskz_cvtph_ps(0xffff, _mm256_loadu_si256(static_cast<const __m256i*>(from))));
#elif defined(TENDRIL_ISA_AVX2)
  return Vector<float>::from_register(
      _mm256_cvtph_ps(_mm_loadu_si128(static_cast<const __m128i*>(from))));
#elif defined(__aarch64__)
  return Vector<float>::from_register(
      vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(static_cast<const std::uint16_t*>(from)))));
#else
  using Ints = Vector<std::int32_t>;
  // The difference between the two exponent biases, in a float's exponent field.
  constexpr std::int32_t kRebias = (127 - 15) << 23;
  const Ints half = reinterpret<std::int32_t>(load_half_bits(from));
  const Ints magnitude = half & 0x7fff;
  const Ints normal =
      (magnitude << 13) + select(magnitude >= 0x7c00, Ints(2 * kRebias), Ints(kRebias));
  const Ints subnormal = reinterpret<std::int32_t>(cast<float>(magnitude) * 0x1p-24F);
  return reinterpret<float>(select(magnitude < 0x400, subnormal, normal) | (half & 0x8000) << 16);
#endif
}

/// A vector of `T` from elements of its own type, or of float32 from halves.
template <class T, class Source>
[[gnu::always_inline]] inline Vector<T> load_as(const Source* from) {
  if constexpr (std::same_as<Source, BFloat16>) {
    return Vector<float>::from_bits(load_half_bits(from) << 16);
  } else if constexpr (std::same_as<Source, Float16>) {
    return load_float16(from);
  } else {
    return Vector<T>::load(from);
  }
}

/// The same for the first `count` lanes, with zeros after them.
template <class T, class Source>
Vector<T> load_partial_as(const Source* from, std::int64_t count) {
  if constexpr (Half<Source>) {
    Source padded[Vector<float>::kLanes] = {};
    copy_short<sizeof(padded)>(padded, from, static_cast<std::size_t>(count) * sizeof(Source));
    return load_as<T>(padded);
  } else {
    return load_partial(from, count);
  }
}

/// `load_partial_as` for callers whose `count` is mostly kLanes.
template <class T, class Source>
[[gnu::always_inline]] inline Vector<T> load_up_to_as(const Source* from, std::int64_t count) {
  return count == kLanes<T> ? load_as<T>(from) : load_partial_as<T>(from, count);
}

/// A formula of float32 as one of the bits of bfloat16. The even lanes and the odd ones are
/// computed apart, which needs no shuffle.
template <class F>
struct OnBFloat16 : F {
  using Halves = Vector<std::uint16_t>;
  using Pairs = Vector<std::uint32_t>;
  static constexpr std::uint32_t kUpper = 0xffff'0000;

  template <std::same_as<Halves>... Operands>
  Halves operator()(Operands... operands) const {
    const Pairs even =
        F{}(Vector<float>::from_bits(reinterpret<std::uint32_t>(operands) << 16)...).bits();
    const Pairs odd =
        F{}(Vector<float>::from_bits(reinterpret<std::uint32_t>(operands) & kUpper)...).bits();
    const auto kept = reinterpret<std::int16_t>(even >> 16 | (odd & kUpper));
    const auto lost = reinterpret<std::int16_t>((even & ~kUpper) | odd << 16);
    // To nearest, with ties to even. A NaN here has a bit of its payload in the upper half.
    const auto carry = (lost & ((lost | (kept & 1)) - 1)) >> 15;
    return reinterpret<std::uint16_t>(select((kept & 0x7fff) > 0x7f80, kept | 0x40, kept - carry));
  }
};

}  // namespace tendril::detail::cpu::isa
