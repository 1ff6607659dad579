// Products with 8-bit weights. See Note [Digits].

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstdint>

#include "cpu/isa/dot_products.hpp"
#include "cpu/isa/lanes.hpp"
#include "cpu/linalg/quantized_kernels.hpp"
#include "cpu/runtime/dot_instructions.hpp"

namespace tendril::detail::cpu::isa {
namespace {

using Bytes = Vector<std::int8_t>;
using Sums = Vector<std::int32_t>;
using Floats = Vector<float>;

constexpr int kGroup = kCodesPerScale;
constexpr int kVectorsInGroup = kGroup / Bytes::kLanes;
constexpr int kStreams = 4;

#if defined(TENDRIL_ISA_AVX512) || defined(TENDRIL_ISA_AVX2)
/// The instructions take one factor as unsigned, and flipping its top bit adds 128.
constexpr std::int8_t kFlipped = -128;
#else
constexpr std::int8_t kFlipped = 0;
#endif

// `add_dots` adds the products of four codes and four digits to each lane. With `Fused` it is one
// instruction that the compiler has not been told of, so that one build serves every processor.
#if defined(TENDRIL_ISA_AVX512)

bool has_fused_dots() { return dot_instructions().avx512_bytes; }

template <bool Fused>
[[gnu::always_inline]] inline Sums add_dots(Sums sums, Bytes codes, Bytes digits) {
  if constexpr (Fused) {
    asm("vpdpbusd %2, %1, %0"
        : "+v"(sums.batch.data)
        : "v"(codes.batch.data), "v"(digits.batch.data));
    return sums;
  } else {
    const __m512i pairs = _mm512_maddubs_epi16(codes.batch, digits.batch);
    return sums + Sums::from_register(_mm512_madd_epi16(pairs, _mm512_set1_epi16(1)));
  }
}

#elif defined(TENDRIL_ISA_AVX2)

bool has_fused_dots() { return dot_instructions().avx_bytes; }

template <bool Fused>
[[gnu::always_inline]] inline Sums add_dots(Sums sums, Bytes codes, Bytes digits) {
  if constexpr (Fused) {
    asm("%{vex%} vpdpbusd %2, %1, %0"
        : "+x"(sums.batch.data)
        : "x"(codes.batch.data), "x"(digits.batch.data));
    return sums;
  } else {
    const __m256i pairs = _mm256_maddubs_epi16(codes.batch, digits.batch);
    return sums + Sums::from_register(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
  }
}

#elif defined(__aarch64__)

bool has_fused_dots() { return dot_instructions().neon_bytes; }

template <bool Fused>
[[gnu::always_inline]] inline Sums add_dots(Sums sums, Bytes codes, Bytes digits) {
  const int8x16_t a = codes.batch.data;
  const int8x16_t b = digits.batch.data;
  int32x4_t total = sums.batch.data;
  if constexpr (Fused) {
#if defined(__ARM_FEATURE_DOTPROD)
    total = vdotq_s32(total, a, b);
#else
    asm(".arch armv8.2-a+dotprod\n sdot %0.4s, %1.16b, %2.16b" : "+w"(total) : "w"(a), "w"(b));
#endif
  } else {
    total = vpadalq_s16(total, vmlal_high_s8(vmull_s8(vget_low_s8(a), vget_low_s8(b)), a, b));
  }
  return Sums::from_register(total);
}

#else

bool has_fused_dots() { return false; }

template <bool Fused>
[[gnu::always_inline]] inline Sums add_dots(Sums sums, Bytes codes, Bytes digits) {
  const auto a = reinterpret<std::int16_t>(codes);
  const auto b = reinterpret<std::int16_t>(digits);
  return sums + Sums::from_register(_mm_madd_epi16((a >> 8).batch, (b >> 8).batch)) +
         Sums::from_register(_mm_madd_epi16((a << 8 >> 8).batch, (b << 8 >> 8).batch));
}

#endif

/// The sum of the lanes is the dot product of a group of codes with one of activations, in units,
/// plus the excess. `codes_from(i)` gives the vector that starts at code `i` of the group.
template <bool Fused, std::invocable<std::int64_t> Codes>
[[gnu::always_inline]] inline Sums dot_group(const Codes& codes_from, const DigitGroup& x) {
  Sums high = 0;
  Sums low = 0;
#pragma GCC unroll 4
  for (std::int64_t v = 0; v < kVectorsInGroup; ++v) {
    const Bytes some = codes_from(v * Bytes::kLanes) ^ kFlipped;
    high = add_dots<Fused>(high, some, Bytes::load(x.high + v * Bytes::kLanes));
    low = add_dots<Fused>(low, some, Bytes::load(x.low + v * Bytes::kLanes));
  }
  return (high << 7) + low;
}

bool to_digits(DigitGroup* groups, const float* row, std::int64_t depth) {
  constexpr float kMostUnits = 8192;
  constexpr double kMostError = 0x1p-9;
  // Sums of squares: of what rounding loses, and of all but the largest element of each group.
  double error = 0;
  double signal = 0;
  for (std::int64_t p = 0; p < depth; p += kGroup, ++groups) {
    float x[kGroup] = {};
    std::copy_n(row + p, std::min<std::int64_t>(kGroup, depth - p), x);
    // As integers, magnitudes keep their order, and NaN is above them all.
    Sums largest = 0;
    for (int i = 0; i < kGroup; i += Floats::kLanes) {
      largest = larger(largest, reinterpret<std::int32_t>(abs(Floats::load(x + i))));
    }
    const auto top =
        std::bit_cast<float>(fold(largest, [](Sums a, Sums b) { return larger(a, b); }));
    if (const bool is_usual = top == 0 || (top > 0x1p-100F && top < 0x1p100F); !is_usual) {
      return false;
    }
    groups->unit = top / kMostUnits;
    std::int32_t units[kGroup];
    Floats lost = 0;
    Floats kept = 0;
    for (int i = 0; i < kGroup; i += Floats::kLanes) {
      const Floats exact = Floats::load(x + i) * (top == 0 ? 0 : kMostUnits / top);
      const Floats rounded = round(exact);
      cast<std::int32_t>(rounded).store(units + i);
      lost = fma(exact - rounded, exact - rounded, lost);
      kept = kept + select(abs(rounded) < kMostUnits, exact * exact, Floats(0));
    }
    const double unit = groups->unit;
    error += sum_lanes(lost) * unit * unit;
    signal += sum_lanes(kept) * unit * unit;
    for (int i = 0; i < kGroup; ++i) {
      const std::int32_t high = (units[i] + 64) >> 7;
      groups->high[i] = static_cast<std::int8_t>(high);
      groups->low[i] = static_cast<std::int8_t>(units[i] - 128 * high);
    }
    dot_group<false>([](std::int64_t /*first*/) { return Bytes(0); }, *groups)
        .store(groups->excess);
  }
  return error <= kMostError * kMostError * signal;
}

/// Takes `Rows` rows that lie `apart`, from `first` on.
template <bool Fused, int Rows>
[[gnu::always_inline]] inline void dot_rows(float* out, const DigitGroup* x,
                                            const QuantizedRows& rows, std::int64_t first,
                                            std::int64_t apart) {
  const std::int64_t groups = rows.groups();
  const std::int64_t whole = rows.depth / kGroup;
  const std::int8_t* const codes = rows.codes + first * rows.stride;
  const float* const scales = rows.scales + first * groups;
  Floats sums[Rows];
  std::fill_n(sums, Rows, Floats(0));
  const auto add = [&](std::int64_t r, std::int64_t g,
                       const auto& codes_from) __attribute__((always_inline)) {
    const Sums units = dot_group<Fused>(codes_from, x[g]) - Sums::load(x[g].excess);
    sums[r] = fma(cast<float>(units) * x[g].unit, scales[r * apart * groups + g], sums[r]);
  };
  for (std::int64_t g = 0; g < whole; ++g) {
#pragma GCC unroll 4
    for (int r = 0; r < Rows; ++r) {
      const std::int8_t* const group = codes + r * apart * rows.stride + g * kGroup;
      add(r, g, [group](std::int64_t i) { return Bytes::load(group + i); });
    }
  }
#pragma GCC unroll 4
  for (int r = 0; r < Rows; ++r) {
    if (whole < groups) {
      const std::int8_t* const group = codes + r * apart * rows.stride + whole * kGroup;
      add(r, whole, [group, count = rows.depth % kGroup](std::int64_t i) {
        return i < count ? load_partial(group + i, std::min(count - i, kLanes<std::int8_t>))
                         : Bytes(0);
      });
    }
    out[first + r * apart] = sum_lanes(sums[r]);
  }
}

template <bool Fused>
void dots_with(float* out, const DigitGroup* x, const QuantizedRows& rows) {
  const std::int64_t apart = stream_distance(rows.count, kStreams);
  for (std::int64_t row = 0; row < apart; ++row) {
    dot_rows<Fused, kStreams>(out, x, rows, row, apart);
  }
  for (std::int64_t row = apart * kStreams; row < rows.count; ++row) {
    dot_rows<Fused, 1>(out, x, rows, row, 0);
  }
}

void dots(float* out, const DigitGroup* x, const QuantizedRows& rows) {
  (has_fused_dots() ? dots_with<true> : dots_with<false>)(out, x, rows);
}

void widen(float* __restrict out, const QuantizedRows& rows) {
  const float* scale = rows.scales;
  for (std::int64_t row = 0; row < rows.count; ++row) {
    const std::int8_t* __restrict codes = rows.codes + row * rows.stride;
    for (std::int64_t left = rows.depth; left > 0; left -= kGroup, codes += kGroup) {
      const float factor = *scale++;
      const auto scaled = [factor](std::int8_t code) { return static_cast<float>(code) * factor; };
      // A constant count lets the compiler drop the loop.
      out = left >= kGroup ? std::transform(codes, codes + kGroup, out, scaled)
                           : std::transform(codes, codes + left, out, scaled);
    }
  }
}

}  // namespace

extern constinit const QuantizedKernels kQuantizedKernels{&to_digits, &dots, &widen};

}  // namespace tendril::detail::cpu::isa
