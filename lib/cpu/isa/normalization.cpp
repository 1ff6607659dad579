#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "cpu/isa/reducers.hpp"
#include "cpu/isa/rows.hpp"
#include "cpu/normalization_kernels.hpp"

namespace tendril::detail::cpu::isa {
namespace {

/// The mean is kept as two numbers: in one, a large mean would lose the digits that the distances
/// from it consist of.
template <bool Centred, class T>
struct Statistics {
  T rough_mean;
  T rest_of_mean;
  T inverse_deviation;

  Vector<T> standardize(Vector<T> x) const {
    if constexpr (Centred) {
      x = x - rough_mean - rest_of_mean;
    }
    return x * inverse_deviation;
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
    const Vector<T> mean = group[r].rough_mean;
    const auto [distances, squares] = sum_places<T, 2>(length, [&](auto place) {
      __builtin_prefetch(x + ahead + place.index);
      const Vector<T> distance = Centred ? place.load(x) - mean : place.load(x);
      return std::array{distance, distance * distance};
    });
    const T rest = Centred ? distances / size : 0;
    // In this order of arguments a NaN survives.
    const T variance = std::max(squares / size - rest * rest, T{0});
    group[r].rest_of_mean = rest;
    group[r].inverse_deviation = 1 / std::sqrt(variance + rows.eps);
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
