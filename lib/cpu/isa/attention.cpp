// The steps of attention that lie between its matrix products. See Note [Scores are transposed].

#include <array>
#include <cstdint>
#include <limits>
#include <numbers>

#include "cpu/attention/attention_kernels.hpp"
#include "cpu/isa/lanes.hpp"
#include "cpu/isa/panel_packing.hpp"
#include "cpu/isa/rows.hpp"
#include "formulas/exponential.hpp"

namespace tendril::detail::cpu::isa {
namespace {

/// How many vectors of queries go down the keys side by side.
constexpr int kAbreast = 2;

template <class T>
using Abreast = std::array<Vector<T>, kAbreast>;

template <class T>
constexpr T kHidden = -std::numeric_limits<T>::infinity();

/// e^x for an `x` that is not above 0 by much. It gives 0 in place of a subnormal number, which
/// could not change a sum that holds a 1 and would slow the products down.
template <class T>
[[gnu::always_inline]] inline Vector<T> weight_of(Vector<T> x) {
  using V = Vector<T>;
  constexpr T kLn2 = std::numbers::ln2_v<T>;
  constexpr T kBiasedRounder = formula::kRounder<V> + formula::kExponentBias<V>;
  x = larger(V(-formula::kExponentBias<V> * kLn2), x);
  const V biased = fma(x, formula::kLog2E<V>, kBiasedRounder);
  const V r = fma(biased - kBiasedRounder, -kLn2, x);
  return fma(fma(formula::exp_series(r), r, 1), r, 1) *
         V::from_bits(biased.bits() << formula::kFractionBits<V>);
}

/// What to subtract from scores: 0 until one of them is visible.
template <class T>
Vector<T> shift_of(Vector<T> largest) {
  return select(largest == kHidden<T>, Vector<T>(T{0}), largest);
}

/// Calls `visit(offset, scores)` for each key, with the scores from `column` on.
template <class T, class Visit>
[[gnu::always_inline]] inline void for_each_key(const ScorePanel<T> panel, std::int64_t column,
                                                const Visit& visit) {
  const std::int64_t last_seen_by_all = column + panel.diagonal;
  for (std::int64_t key = 0; key < panel.keys; ++key) {
    const std::int64_t offset = key * panel.stride + column;
    const std::int64_t position = panel.positions[key];
    Abreast<T> scores;
#pragma GCC unroll 2
    for (int v = 0; v < kAbreast; ++v) {
      scores[v] = Vector<T>::load(panel.products + offset + v * kLanes<T>);
      if (panel.pair_terms != nullptr) {
        const Vector<T> terms =
            Vector<T>::load(panel.pair_terms + position * kPanelWidth<T> + column + v * kLanes<T>);
        scores[v] += panel.key_terms != nullptr ? terms + panel.key_terms[key] : terms;
      } else if (panel.key_terms != nullptr) {
        scores[v] += panel.key_terms[key];
      }
    }
    if (position > last_seen_by_all) [[unlikely]] {
#pragma GCC unroll 2
      for (int v = 0; v < kAbreast; ++v) {
        const auto first_seeing = static_cast<T>(position - last_seen_by_all - v * kLanes<T>);
        scores[v] = select(lane_indices<T>() < first_seeing, Vector<T>(kHidden<T>), scores[v]);
      }
    }
    visit(offset, scores);
  }
}

template <class T>
[[gnu::always_inline]] inline Abreast<T> load_abreast(const T* from) {
  return {Vector<T>::load(from), Vector<T>::load(from + kLanes<T>)};
}

template <class T>
void absorb_panel(const ScorePanel<T>& panel, const RunningSoftmax<T>& softmax) {
  const RunningSoftmax<T> running = softmax;
  T* const products = panel.products;
  const std::int64_t stride = panel.stride;
  const std::int64_t end = panel.keys * stride;
  for (std::int64_t column = 0; column < panel.columns; column += kAbreast * kLanes<T>) {
    const Abreast<T> before = load_abreast(running.largest + column);
    // A NaN that the maximum drops still reaches the total.
    Abreast<T> largest = before;
    for_each_key(panel, column, [&](std::int64_t offset, const Abreast<T>& scores) {
#pragma GCC unroll 2
      for (int v = 0; v < kAbreast; ++v) {
        largest[v] = larger(scores[v], largest[v]);
        scores[v].store(products + offset + v * kLanes<T>);
      }
    });
    const Abreast<T> shift{shift_of(largest[0]), shift_of(largest[1])};
    Abreast<T> total{T{0}, T{0}};
    for (std::int64_t offset = column; offset < end; offset += stride) {
#pragma GCC unroll 2
      for (int v = 0; v < kAbreast; ++v) {
        T* const at = products + offset + v * kLanes<T>;
        const Vector<T> weight = weight_of(Vector<T>::load(at) - shift[v]);
        weight.store(at);
        total[v] += weight;
      }
    }
#pragma GCC unroll 2
    for (int v = 0; v < kAbreast; ++v) {
      const std::int64_t first = column + v * kLanes<T>;
      const Vector<T> decay = weight_of(before[v] - shift[v]);
      largest[v].store(running.largest + first);
      fma(Vector<T>::load(running.total + first), decay, total[v]).store(running.total + first);
      for (std::int64_t row = 0; row < running.width; ++row) {
        T* const at = running.weighted + row * running.stride + first;
        (Vector<T>::load(at) * decay).store(at);
      }
    }
  }
}

template <class T>
[[gnu::flatten]] void absorb_row(T* products, const T* terms, std::int64_t keys,
                                 const RunningSoftmax<T>& running) {
  const auto scores_at = [&](auto place) {
    const Vector<T> scores = place.load(products) + place.load(terms);
    return select(first_lanes<T>(std::min(keys - place.index, kLanes<T>)), scores,
                  Vector<T>(kHidden<T>));
  };
  const Vector<T> before = *running.largest;
  Vector<T> lanes = before;
  for_each_place<T>(keys, [&](auto place) { lanes = larger(scores_at(place), lanes); });
  *running.largest = fold(lanes, [](Vector<T> a, Vector<T> b) { return larger(a, b); });
  const Vector<T> shift = shift_of(Vector<T>(*running.largest));
  Vector<T> total = T{0};
  for_each_place<T>(keys, [&](auto place) {
    const Vector<T> weight = weight_of(scores_at(place) - shift);
    place.store(products, weight);
    total += weight;
  });
  const Vector<T> decay = weight_of(before - shift);
  *running.total = *running.total * decay.native()[0] + sum_lanes(total);
  for_each_place<T>(running.width, [&](auto place) {
    place.store(running.weighted, place.load(running.weighted) * decay);
  });
}

template <class T>
void differentiate_panel(const ScorePanel<T>& panel, T* d, const T* largest, const T* mean) {
  T* const products = panel.products;
  for (std::int64_t column = 0; column < panel.columns; column += kAbreast * kLanes<T>) {
    const Abreast<T> shift = load_abreast(largest + column);
    const Abreast<T> centre = load_abreast(mean + column);
    for_each_key(panel, column, [&](std::int64_t offset, const Abreast<T>& scores) {
#pragma GCC unroll 2
      for (int v = 0; v < kAbreast; ++v) {
        const std::int64_t at = offset + v * kLanes<T>;
        const Vector<T> weight = weight_of(scores[v] - shift[v]);
        weight.store(products + at);
        (weight * (Vector<T>::load(d + at) - centre[v])).store(d + at);
      }
    });
  }
}

template <class T>
void add_rows(T* to, std::int64_t to_stride, const std::int32_t* positions, const T* from,
              std::int64_t from_stride, std::int64_t rows, std::int64_t columns) {
  for (std::int64_t row = 0; row < rows; ++row, from += from_stride) {
    T* const target = to + positions[row] * to_stride;
    for (std::int64_t j = 0; j < columns; j += kLanes<T>) {
      (Vector<T>::load(target + j) + Vector<T>::load(from + j)).store(target + j);
    }
  }
}

template <class T>
void add_row_sums(T* to, const std::int32_t* positions, const T* from, std::int64_t from_stride,
                  std::int64_t rows, std::int64_t columns) {
  for (std::int64_t row = 0; row < rows; ++row, from += from_stride) {
    Vector<T> sum = T{0};
    for_each_place<T>(columns, [&](auto place) { sum += place.load(from); });
    to[positions[row]] += sum_lanes(sum);
  }
}

template <class T>
constexpr AttentionLoops<T> kLoops{
    .lanes = kLanes<T>,
    .column_step = kAbreast * kLanes<T>,
    .panel_width = kPanelWidth<T>,
    .absorb_panel = absorb_panel<T>,
    .absorb_row = absorb_row<T>,
    .differentiate_panel = differentiate_panel<T>,
    .add_rows = add_rows<T>,
    .add_row_sums = add_row_sums<T>,
};

}  // namespace

extern constinit const AttentionKernels kAttentionKernels{kLoops<float>, kLoops<double>};

}  // namespace tendril::detail::cpu::isa
