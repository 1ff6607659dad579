#pragma once

// A bfloat16 is the upper half of a float32, so vectors of it need no conversion pass.

#include <concepts>
#include <cstdint>
#include <cstring>

#include "cpu/isa/lanes.hpp"

namespace tendril::detail::cpu::isa {

enum class BFloat16 : std::uint16_t {};

/// A vector of `T` from elements of its own type, or of float32 from bfloat16.
template <class T, class Source>
[[gnu::always_inline]] inline Vector<T> load_as(const Source* from) {
  if constexpr (std::same_as<Source, BFloat16>) {
#if defined(TENDRIL_ISA_AVX2)
    // g++ 12 would convert each half on its own.
    const __m256i wide =
        _mm256_cvtepu16_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
#else
    Native<std::uint16_t, Vector<float>::kLanes> narrow;
    std::memcpy(&narrow, from, sizeof(narrow));
    const auto wide = __builtin_convertvector(narrow, Native<std::uint32_t>);
#endif
    return Vector<float>::from_bits(Vector<std::uint32_t>::from_register(wide) << 16);
  } else {
    return Vector<T>::load(from);
  }
}

/// The same for the first `count` lanes, with zeros after them.
template <class T, class Source>
Vector<T> load_partial_as(const Source* from, std::int64_t count) {
  if constexpr (std::same_as<Source, BFloat16>) {
    BFloat16 padded[Vector<float>::kLanes] = {};
    copy_short<sizeof(padded)>(padded, from, static_cast<std::size_t>(count) * sizeof(BFloat16));
    return load_as<T>(padded);
  } else {
    return load_partial(from, count);
  }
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
