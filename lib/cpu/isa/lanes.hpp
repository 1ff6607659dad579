#pragma once

// What kernels need besides the vocabulary of formulas: partial loads and stores, and operations
// that cross lanes.

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "cpu/isa/vector.hpp"

namespace tendril::detail::cpu::isa {

/// The lanes of a vector and the bytes of an element, in the type of sizes and strides.
template <class T>
inline constexpr std::int64_t kLanes = Vector<T>::kLanes;
template <class T>
inline constexpr std::int64_t kSize = sizeof(T);

/// 0, 1, 2 and so on.
template <class T>
Vector<T> lane_indices() {
  return []<std::size_t... Lane>(std::index_sequence<Lane...>) {
    return Vector<T>::from_register(Native<T>{static_cast<T>(Lane)...});
  }(std::make_index_sequence<Vector<T>::kLanes>{});
}

/// True in the first `count` lanes, for `count` from 0 to kLanes.
template <class T>
Mask<T> first_lanes(std::int64_t count) {
#if defined(TENDRIL_ISA_AVX512)
  using Flags = decltype(Mask<T>::batch);
  return {Flags(static_cast<typename Flags::register_type>(
      _bzhi_u64(~std::uint64_t{0}, static_cast<unsigned>(count))))};
#else
  return lane_indices<T>() < static_cast<T>(count);
#endif
}

/// Copies up to `Most` bytes as two overlapping moves, which is quicker than calling memcpy.
template <std::size_t Most = kVectorBytes>
inline void copy_short(void* to, const void* from, std::size_t bytes) {
  constexpr std::size_t kMove = (Most + 1) / 2;
  if (bytes >= kMove) {
    std::memcpy(to, from, kMove);
    std::memcpy(static_cast<char*>(to) + bytes - kMove,
                static_cast<const char*>(from) + bytes - kMove, kMove);
  } else if constexpr (kMove > 1) {
    copy_short<kMove>(to, from, bytes);
  }
}

// Out of line, or the tails would be most of the code of a set without masked moves.
[[gnu::noinline]] inline Native<std::uint8_t> load_bytes(const void* from, std::size_t bytes) {
  Native<std::uint8_t> lanes{};
  copy_short(&lanes, from, bytes);
  return lanes;
}

// Takes an address: after a call that passes a vector and returns none, g++ forgets to clear the
// upper halves of the registers, and Intel processors then run the program's SSE code slowly.
[[gnu::noinline]] inline void store_bytes(void* to, const void* from, std::size_t bytes) {
  copy_short(to, from, bytes);
}

/// The first `count` lanes, from 0 to kLanes, and zeros after them. Reads nothing beyond.
template <class T>
Vector<T> load_partial(const T* from, std::int64_t count) {
#if defined(TENDRIL_ISA_AVX512)
  const auto mask = first_lanes<T>(count).batch.data;
  if constexpr (sizeof(T) == 1) {
    return Vector<T>::from_register(_mm512_maskz_loadu_epi8(mask, from));
  } else if constexpr (sizeof(T) == 2) {
    return Vector<T>::from_register(_mm512_maskz_loadu_epi16(mask, from));
  } else if constexpr (sizeof(T) == 4) {
    return Vector<T>::from_register(_mm512_maskz_loadu_epi32(mask, from));
  } else {
    return Vector<T>::from_register(_mm512_maskz_loadu_epi64(mask, from));
  }
#else
#if defined(TENDRIL_ISA_AVX2)
  if constexpr (sizeof(T) >= 4) {
    const Mask<std::int32_t> mask = first_lanes<std::int32_t>(count * std::int64_t{sizeof(T) / 4});
    return Vector<T>::from_register(
        _mm256_maskload_epi32(reinterpret_cast<const int*>(from), mask.batch));
  }
#endif
  return Vector<T>::from_register(load_bytes(from, static_cast<std::size_t>(count) * sizeof(T)));
#endif
}

/// The same with `fill` in the other lanes.
template <class T>
Vector<T> load_partial(const T* from, std::int64_t count, std::type_identity_t<Vector<T>> fill) {
  return select(first_lanes<T>(count), load_partial(from, count), fill);
}

/// `load_partial` for callers whose `count` is mostly kLanes.
template <class T>
[[gnu::always_inline]] inline Vector<T> load_up_to(const T* from, std::int64_t count) {
  return count == kLanes<T> ? Vector<T>::load(from) : load_partial(from, count);
}

/// Writes the first `count` lanes, from 0 to kLanes, and nothing beyond.
template <class T>
void store_partial(T* to, Vector<T> value, std::int64_t count) {
#if defined(TENDRIL_ISA_AVX512)
  const auto mask = first_lanes<T>(count).batch.data;
  const __m512i lanes = value.bits().batch;
  if constexpr (sizeof(T) == 1) {
    _mm512_mask_storeu_epi8(to, mask, lanes);
  } else if constexpr (sizeof(T) == 2) {
    _mm512_mask_storeu_epi16(to, mask, lanes);
  } else if constexpr (sizeof(T) == 4) {
    _mm512_mask_storeu_epi32(to, mask, lanes);
  } else {
    _mm512_mask_storeu_epi64(to, mask, lanes);
  }
#else
  // AVX2's masked store is slower than this on AMD.
  const Native<T> lanes = value.native();
  store_bytes(to, &lanes, static_cast<std::size_t>(count) * sizeof(T));
#endif
}

/// The lower half of the lanes, and zeros after them.
template <class T>
Vector<T> load_half(const T* from) {
#if defined(TENDRIL_ISA_AVX512)
  return Vector<T>::from_register(
      _mm512_zextsi256_si512(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from))));
#elif defined(TENDRIL_ISA_AVX2)
  return Vector<T>::from_register(
      _mm256_zextsi128_si256(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from))));
#else
  std::uint64_t half = 0;
  std::memcpy(&half, from, sizeof(half));
  return Vector<T>::from_register(Native<std::uint64_t>{half, 0});
#endif
}

template <class T>
void store_half(T* to, Vector<T> value) {
  const Native<T> lanes = value.native();
  std::memcpy(to, &lanes, sizeof(lanes) / 2);
}

/// Lane i of the result is lane `Source(i)` of `a` followed by `b`.
template <auto Source, class T>
Vector<T> shuffle(Vector<T> a, Vector<T> b) {
  return [&]<int... Lane>(std::integer_sequence<int, Lane...>) {
    return Vector<T>::from_register(
        __builtin_shufflevector(a.native(), b.native(), Source(Lane)...));
  }(std::make_integer_sequence<int, Vector<T>::kLanes>{});
}

template <int Distance>
constexpr int partner_lane(int lane) {
  return lane ^ Distance;
}

/// Combines all lanes as a balanced tree. `combine` takes two vectors and returns one.
template <class T, class Combine, int Distance = Vector<T>::kLanes / 2>
T fold(Vector<T> a, Combine combine) {
  if constexpr (Distance == 0) {
    return a.native()[0];
  } else {
    return fold<T, Combine, Distance / 2>(combine(a, shuffle<partner_lane<Distance>>(a, a)),
                                          combine);
  }
}

template <class T>
T sum_lanes(Vector<T> a) {
  return fold(a, [](Vector<T> x, Vector<T> y) { return x + y; });
}

template <int Lanes, int Block, int Offset>
constexpr int alternate_blocks(int lane) {
  return ((lane & Block) == 0 ? lane : Lanes + lane - Block) + Offset;
}

/// Transposes a square of kLanes rows in registers.
template <class T, int Block = Vector<T>::kLanes / 2>
[[gnu::always_inline]] inline void transpose(Vector<T>* rows) {
  constexpr int kLanes = Vector<T>::kLanes;
#pragma GCC unroll 64
  for (int row = 0; row < kLanes; ++row) {
    if ((row & Block) == 0) {
      const Vector<T> upper = rows[row];
      const Vector<T> lower = rows[row + Block];
      rows[row] = shuffle<alternate_blocks<kLanes, Block, 0>>(upper, lower);
      rows[row + Block] = shuffle<alternate_blocks<kLanes, Block, Block>>(upper, lower);
    }
  }
  if constexpr (Block > 1) {
    transpose<T, Block / 2>(rows);
  }
}

template <int Lanes, int Step, int First, int Source>
constexpr int strided_lane(int lane) {
  const int element = First + lane * Step;
  if (element / Lanes == Source) {
    return Lanes + element % Lanes;
  }
  return Source == 1 ? element % Lanes : lane;
}

/// Every `Step`th element of `Step` vectors, starting at element `First`.
template <int First, int Step, class T, int Source = Step - 1>
[[gnu::always_inline]] inline Vector<T> take_strided(const Vector<T>* vectors) {
  if constexpr (Source == 0) {
    return vectors[0];
  } else {
    return shuffle<strided_lane<Vector<T>::kLanes, Step, First, Source>>(
        take_strided<First, Step, T, Source - 1>(vectors), vectors[Source]);
  }
}

/// Lane i of the result is the sum of the lanes of `rows[i]`. The kLanes rows are overwritten.
template <class T, int Block = Vector<T>::kLanes / 2>
[[gnu::always_inline]] inline Vector<T> sum_each(Vector<T>* rows) {
#pragma GCC unroll 32
  for (int row = 0; row < Block; ++row) {
    const Vector<T> upper = rows[row];
    const Vector<T> lower = rows[row + Block];
    rows[row] = shuffle<alternate_blocks<Vector<T>::kLanes, Block, 0>>(upper, lower) +
                shuffle<alternate_blocks<Vector<T>::kLanes, Block, Block>>(upper, lower);
  }
  if constexpr (Block > 1) {
    return sum_each<T, Block / 2>(rows);
  } else {
    return rows[0];
  }
}

}  // namespace tendril::detail::cpu::isa
