#pragma once

// Between masks and arrays of bool. Each function touches the first `count` bools and no more.

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "cpu/isa/lanes.hpp"
#include "cpu/isa/vector.hpp"

namespace tendril::detail::cpu::isa {

/// Writes the first `Bytes` bytes of a register, or `count` if that is fewer.
template <int Bytes, class Register>
void store_prefix(std::uint8_t* to, Register lanes, std::int64_t count) {
  if (count == Bytes) {
    std::memcpy(to, &lanes, Bytes);
  } else {
    Native<std::uint8_t> padded{};
    std::memcpy(&padded, &lanes, sizeof(lanes));
    store_partial(to, Vector<std::uint8_t>::from_register(padded), count);
  }
}

template <class T>
void store_bools(std::uint8_t* to, Mask<T> mask, std::int64_t count) {
  constexpr int kLanes = Vector<T>::kLanes;
#if defined(TENDRIL_ISA_AVX512)
  store_prefix<kLanes>(to, _mm512_maskz_set1_epi8(mask.batch.data, 1), count);
#else
  const auto flags = Vector<BitsOf<T>>::from_register(mask.batch.data);
  if constexpr (sizeof(T) == 1) {
    store_prefix<kLanes>(to, (flags & 1).native(), count);
  } else {
#if defined(__x86_64__)
    // A lane is all ones or all zeros, so one pack halves lanes of any width.
    __m128i halves[2] = {};
    std::memcpy(halves, &flags, sizeof(flags));
    __m128i packed = _mm_packs_epi16(halves[0], halves[1]);
    for (std::size_t width = sizeof(T) / 2; width > 1; width /= 2) {
      packed = _mm_packs_epi16(packed, packed);
    }
    store_prefix<kLanes>(to, _mm_and_si128(packed, _mm_set1_epi8(1)), count);
#else
    store_prefix<kLanes>(
        to, __builtin_convertvector((flags & 1).native(), Native<std::uint8_t, kLanes>), count);
#endif
  }
#endif
}

template <int Width>
constexpr int byte_of_lane(int byte) {
  return byte / Width;
}

template <class T>
Mask<T> load_bools(const std::uint8_t* from, std::int64_t count) {
#if defined(TENDRIL_ISA_AVX512)
  using Flags = decltype(Mask<T>::batch);
  const Mask<std::uint8_t> mask = load_partial(from, count) != 0;
  return {Flags(static_cast<typename Flags::register_type>(mask.batch.data))};
#else
  using Bytes = Vector<std::uint8_t>;
  Bytes bytes;
  if (count != Vector<T>::kLanes) {
    bytes = load_partial(from, count);
  } else if constexpr (sizeof(T) == 1) {
    bytes = Bytes::load(from);
  } else {
    std::uint64_t words[2] = {};
    std::memcpy(words, from, Vector<T>::kLanes);
    bytes = Bytes::from_register(Native<std::uint64_t>{words[0], words[1]});
  }
#if defined(TENDRIL_ISA_AVX2)
  bytes = shuffle<byte_of_lane<sizeof(T)>>(bytes, bytes);
#else
  // SSE2 has no general shuffle of bytes, but can double each.
  for (std::size_t width = 1; width < sizeof(T); width *= 2) {
    bytes = shuffle<byte_of_lane<2>>(bytes, bytes);
  }
#endif
  return reinterpret<T>(bytes) != 0;
#endif
}

}  // namespace tendril::detail::cpu::isa
