#include "cpu/linalg/quantized.hpp"

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>

#include "base/pool.hpp"
#include "cpu/layout/copy.hpp"
#include "cpu/linalg/matmul_kernels.hpp"
#include "cpu/linalg/quantized_kernels.hpp"
#include "cpu/runtime/kernel_table.hpp"
#include "cpu/runtime/parallel.hpp"

namespace tendril::detail::cpu {
namespace {

// Up to this many rows of activations meet the codes in integer dot products. More of them share
// the cost of widening the weights.
constexpr std::int64_t kMostDotRows = 16;
// So few are widened within the first-level cache.
constexpr std::int64_t kFewCodes = 8192;
constexpr std::int64_t kProductsPerThread = 32'768;
// One row streams through a long block. Several meet a block that stays in the second-level cache.
constexpr std::int64_t kStreamedCodes = 1 << 20;
constexpr std::int64_t kCachedCodes = 1 << 18;
constexpr std::int64_t kWidenedCodes = 1 << 16;
constexpr std::int64_t kPanelColumns = kPanelRowBytes / sizeof(float);

template <class T>
Scratch room_for(std::int64_t count) {
  return Scratch(static_cast<std::size_t>(count) * sizeof(T));
}

/// Shares the rows of the weights among threads, and calls `use(first, block)` for blocks of about
/// `size` codes. Each code is to be multiplied `uses` times.
template <std::invocable<std::int64_t, const QuantizedRows&> Use>
void for_each_block(const ArrayView& codes, const ArrayView& scales, std::int64_t size,
                    std::int64_t uses, const Use& use) {
  const std::int64_t depth = codes.shape[1];
  const std::int64_t groups = scales.shape[1];
  const std::int64_t step = std::max<std::int64_t>(size / depth / kPanelColumns, 1) * kPanelColumns;
  parallel_for(codes.shape[0], kProductsPerThread / depth / uses,
               [&](std::int64_t begin, std::int64_t end) {
                 const Scratch wide_scales = room_for<float>(std::min(step, end - begin) * groups);
                 for (std::int64_t first = begin; first < end; first += step) {
                   const std::int64_t count = std::min(step, end - first);
                   convert(wide_scales.as<float>(), float32,
                           scales.data + first * groups * itemsize(scales.dtype), scales.dtype,
                           count * groups);
                   use(first, QuantizedRows{elements<std::int8_t>(codes, first * depth), depth,
                                            wide_scales.as<float>(), count, depth});
                 }
               });
}

/// The rows of activations from `top` up to `bottom`.
void multiply_widened(const ArrayView& out, const ArrayView& x, const ArrayView& codes,
                      const ArrayView& scales, std::int64_t top, std::int64_t bottom) {
  const std::int64_t n = codes.shape[0];
  const std::int64_t k = codes.shape[1];
  for_each_block(codes, scales, kWidenedCodes, bottom - top,
                 [&](std::int64_t first, const QuantizedRows& block) {
                   const Scratch weights = room_for<float>(block.count * k);
                   const Scratch slab(kSlabBytes);
                   kernels().quantized->widen(weights.as<float>(), block);
                   kernels().matmul->float32({elements<float>(out, top * n + first),
                                              n,
                                              {elements<float>(x, top * k), k, 1},
                                              {weights.as<float>(), 1, k},
                                              bottom - top,
                                              block.count,
                                              k},
                                             slab.as<float>());
                 });
}

void multiply_digits(const ArrayView& out, const ArrayView& x, const ArrayView& codes,
                     const ArrayView& scales) {
  const QuantizedKernels& table = *kernels().quantized;
  const std::int64_t m = x.shape[0];
  const std::int64_t k = x.shape[1];
  const std::int64_t groups = scales.shape[1];
  const Scratch digits = room_for<DigitGroup>(m * groups);
  bool has_digits[kMostDotRows];
  for (std::int64_t i = 0; i < m; ++i) {
    has_digits[i] =
        table.to_digits(digits.as<DigitGroup>() + i * groups, elements<float>(x, i * k), k);
    if (!has_digits[i]) {
      multiply_widened(out, x, codes, scales, i, i + 1);
    }
  }
  for_each_block(codes, scales, m == 1 ? kStreamedCodes : kCachedCodes, m,
                 [&](std::int64_t first, const QuantizedRows& block) {
                   for (std::int64_t i = 0; i < m; ++i) {
                     if (has_digits[i]) {
                       table.dots(elements<float>(out, i * out.shape[1] + first),
                                  digits.as<DigitGroup>() + i * groups, block);
                     }
                   }
                 });
}

}  // namespace

void quantized_matmul(const ArrayView& out, const ArrayView& x, const ArrayView& codes,
                      const ArrayView& scales) {
  if (x.size == 0 || out.size == 0) {
    std::fill_n(elements<float>(out), out.size, 0.0F);
  } else if (x.shape[0] <= kMostDotRows && codes.size > kFewCodes) {
    multiply_digits(out, x, codes, scales);
  } else {
    multiply_widened(out, x, codes, scales, 0, x.shape[0]);
  }
}

}  // namespace tendril::detail::cpu
