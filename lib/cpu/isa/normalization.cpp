#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "cpu/isa/reducers.hpp"
#include "cpu/isa/rows.hpp"
#include "cpu/networks/normalization_kernels.hpp"
#include "formulas/square_range.hpp"

namespace tendril::detail::cpu::isa {
namespace {

template <bool Centred, class T>
struct Statistics : formula::RowStatistics<T> {
  Vector<T> standardize(Vector<T> x) const {
    const Vector<T> scaling = this->factor;
    if constexpr (Centred) {
      return (fma(x, scaling, Vector<T>(-this->rough_mean)) - this->rest_of_mean) * this->gain;
    } else {
      return x * scaling * this->gain;
    }
  }

  /// Given the factor and the rough mean. Meanwhile it prefetches what lies `ahead`.
  void measure_spread(const T* x, std::int64_t length, std::int64_t ahead) {
    const Vector<T> scaling = this->factor;
    const Vector<T> offset = -this->rough_mean;
    const auto [distances, squares] = sum_places<T, 2>(length, [&](auto place) {
      __builtin_prefetch(x + ahead + place.index);
      const Vector<T> distance = fma(place.load(x), scaling, offset);
      return std::array{distance, distance * distance};
    });
    const T size = static_cast<T>(length);
    const T rest = Centred ? distances / size : 0;
    this->rest_of_mean = rest;
    // In this order of arguments a NaN survives.
    this->variance = std::max(squares / size - rest * rest, T{0});
  }

  [[gnu::cold, gnu::noinline]] void measure_again(const T* x, std::int64_t length, T scaling) {
    const auto [total] =
        sum_places<T, 1>(length, [&](auto place) { return std::array{place.load(x) * scaling}; });
    this->factor = scaling;
    this->rough_mean = Centred ? total / static_cast<T>(length) : 0;
    measure_spread(x, length, 0);
  }
};

/// Measures `count` rows from `first` on, and meanwhile prefetches those that follow.
template <bool Centred, class T>
[[gnu::flatten, gnu::noinline]] void measure(Statistics<Centred, T>* group,
                                             const NormalizedRows<T>& rows, std::int64_t first,
                                             std::int64_t count) {
  const std::int64_t length = rows.length;
  const std::int64_t ahead = first + 2 * count <= rows.count ? count * length : 0;
  const T size = static_cast<T>(length);
  for (std::int64_t r = 0; r < count; ++r) {
    const T* x = rows.x + (first + r) * length;
    group[r].rough_mean = Centred ? sum_lanes(reduce_run<Sum<T>>(x, length)) / size : 0;
  }
  for (std::int64_t r = 0; r < count; ++r) {
    const T* x = rows.x + (first + r) * length;
    group[r].factor = 1;
    group[r].measure_spread(x, length, ahead);
    if (const T factor = group[r].needed_factor(rows.eps); factor != 1) [[unlikely]] {
      group[r].measure_again(x, length, factor);
    }
    group[r].finish(rows.eps, [](T square) { return std::sqrt(square); });
  }
}

/// Calls `body(offset, statistics)` for each row.
template <bool Centred, class T, class Body>
void for_each_measured_row(const NormalizedRows<T>& rows, const Body& body) {
  Statistics<Centred, T> group[kGroupRows];
  const std::int64_t step = group_rows<T>(rows.length);
  for (std::int64_t first = 0; first < rows.count; first += step) {
    const std::int64_t count = std::min(step, rows.count - first);
    measure(group, rows, first, count);
    for (std::int64_t r = 0; r < count; ++r) {
      body((first + r) * rows.length, group[r]);
    }
  }
}

template <bool Centred, class T>
[[gnu::flatten]] void forward(const NormalizedRows<T>& rows, const T* bias, T* out) {
  for_each_measured_row<Centred>(rows, [&](std::int64_t offset, Statistics<Centred, T> row) {
    const T* x = rows.x + offset;
    const T* scale = rows.scale;
    T* to = out + offset;
    for_each_place<T>(rows.length, [&](auto place) {
      const Vector<T> unit = row.standardize(place.load(x));
      if constexpr (Centred) {
        place.store(to, fma(unit, place.load(scale), place.load(bias)));
      } else {
        place.store(to, unit * place.load(scale));
      }
    });
  });
}

template <bool Centred, class T>
[[gnu::flatten]] void backward(const NormalizedRows<T>& rows, const T* d_out, T* d_x, T* d_scale,
                               T* d_bias) {
  for_each_measured_row<Centred>(rows, [&](std::int64_t offset, Statistics<Centred, T> row) {
    const T* x = rows.x + offset;
    const T* scale = rows.scale;
    const T* d = d_out + offset;
    T* to = d_x + offset;
    const auto sums = sum_places<T, 2>(rows.length, [&](auto place) {
      const Vector<T> d_unit = place.load(d) * place.load(scale);
      return std::array{d_unit, d_unit * row.standardize(place.load(x))};
    });
    const Vector<T> along_ones = Centred ? sums[0] / static_cast<T>(rows.length) : 0;
    const Vector<T> along_unit = sums[1] / static_cast<T>(rows.length);
    for_each_place<T>(rows.length, [&](auto place) {
      const Vector<T> unit = row.standardize(place.load(x));
      const Vector<T> d_here = place.load(d);
      place.store(to, (d_here * place.load(scale) - fma(unit, along_unit, along_ones)) *
                          row.inverse_deviation);
      place.store(d_scale, fma(d_here, unit, place.load(d_scale)));
      if constexpr (Centred) {
        place.store(d_bias, d_here + place.load(d_bias));
      }
    });
  });
}

template <class T>
constexpr std::array<NormalizationLoops<T>, 2> kLoops{
    {{&forward<true, T>, &backward<true, T>}, {&forward<false, T>, &backward<false, T>}}};

}  // namespace

extern constinit const NormalizationKernels kNormalizationKernels{kLoops<float>, kLoops<double>};

}  // namespace tendril::detail::cpu::isa
