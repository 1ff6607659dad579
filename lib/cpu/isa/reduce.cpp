#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>

#include <tendril/dtype.hpp>

#include "cpu/isa/lanes.hpp"
#include "cpu/isa/reducers.hpp"
#include "cpu/reduction/reduce_kernels.hpp"

namespace tendril::detail::cpu::isa {
namespace {

template <class Reducer, class Source>
void reduce_each_row(void* out, std::int64_t out_stride, const void* in, std::int64_t row_stride,
                     std::int64_t rows, std::int64_t columns) {
  using T = typename Reducer::Element;
  for (std::int64_t i = 0; i < rows; ++i) {
    static_cast<T*>(out)[i * out_stride] = fold(
        reduce_run<Reducer>(static_cast<const Source*>(in) + i * row_stride, columns), Reducer{});
  }
}

constexpr std::int64_t kGroupRows = 8;

/// Combines `total` with `rows` vectors, each group of which is first combined as a tree.
template <class Reducer, class T, class Source, class Load>
[[gnu::always_inline]] inline Vector<T> reduce_down(Vector<T> total, const Source* in,
                                                    std::int64_t stride, std::int64_t rows,
                                                    Load load) {
  constexpr Reducer kCombine{};
  const auto four_from = [&](const Source* row) {
    return kCombine(kCombine(load(row), load(row + stride)),
                    kCombine(load(row + 2 * stride), load(row + 3 * stride)));
  };
  for (; rows >= kGroupRows; rows -= kGroupRows, in += kGroupRows * stride) {
    total = kCombine(total, kCombine(four_from(in), four_from(in + 4 * stride)));
  }
#pragma GCC unroll 1
  for (; rows > 0; --rows, in += stride) {
    total = kCombine(total, load(in));
  }
  return total;
}

template <class Reducer, class Source>
void reduce_each_column(void* result, const void* matrix, std::int64_t row_stride,
                        std::int64_t rows, std::int64_t columns) {
  using T = typename Reducer::Element;
  const std::int64_t tail = columns % kLanes<T>;
  const std::int64_t body = columns - tail;
  // The totals wait here, since a neighbour's cache lines may be another thread's results.
  Vector<T> totals[kMostReducedColumns / kLanes<T> + 1];
  std::fill_n(totals, body / kLanes<T> + 1, Reducer::kIdentity);

  // Long rows are read a few at a time from end to end, which the processor can prefetch.
  constexpr std::int64_t kShortRowBytes = 256;
  const std::int64_t sweep = columns * kSize<T> <= kShortRowBytes ? rows : kGroupRows;
  for (std::int64_t top = 0; top < rows; top += sweep) {
    const Source* in = static_cast<const Source*>(matrix) + top * row_stride;
    const std::int64_t count = std::min(sweep, rows - top);
    Vector<T>* total = totals;
    for (std::int64_t j = 0; j < body; j += kLanes<T>, ++total) {
      *total = reduce_down<Reducer>(*total, in + j, row_stride, count,
                                    [](const Source* from) { return load_as<T>(from); });
    }
    if (tail > 0) {
      *total = reduce_down<Reducer>(
          *total, in + body, row_stride, count,
          [tail](const Source* from) { return load_partial_as<T>(from, tail); });
    }
  }
  for (std::int64_t j = 0; j < body; j += kLanes<T>) {
    totals[j / kLanes<T>].store(static_cast<T*>(result) + j);
  }
  if (tail > 0) {
    store_partial(static_cast<T*>(result) + body, totals[body / kLanes<T>], tail);
  }
}

template <class Reducer, class Source = typename Reducer::Element>
constexpr ReduceLoops kLoopsOf{&reduce_each_row<Reducer, Source>,
                               &reduce_each_column<Reducer, Source>};

template <class T>
using Max = KeepingNan<Larger<T>>;
template <class T>
using Min = KeepingNan<Smaller<T>>;

// Wrapping sums and products have the same bits with and without a sign.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, BitsOf<T>, T>;
template <class T>
using WrappingSum = Sum<Wrapping<T>>;
template <class T>
using WrappingProd = Prod<Wrapping<T>>;

template <template <class> class Reducer, class... Elements>
constexpr std::array<ReduceLoops, kDTypeCount> loops_for() {
  std::array<ReduceLoops, kDTypeCount> loops{};
  ((loops[index_of(dtype_of<Elements>)] = kLoopsOf<Reducer<Elements>>), ...);
  loops[index_of(bfloat16)] = kLoopsOf<Reducer<float>, BFloat16>;
  loops[index_of(bool_)] = loops[index_of(uint8)];
  return loops;
}

template <template <class> class Reducer>
constexpr std::array<ReduceLoops, kDTypeCount> kLoops =
    loops_for<Reducer, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
              std::uint16_t, std::uint32_t, std::uint64_t, float, double>();

}  // namespace

extern constinit const ReduceKernels kReduceKernels{
    {kLoops<WrappingSum>, kLoops<WrappingProd>, kLoops<Max>, kLoops<Min>}};

}  // namespace tendril::detail::cpu::isa
