#include <limits>

#include "cpu/isa/rows.hpp"
#include "cpu/networks/channel_kernels.hpp"

namespace tendril::detail::cpu::isa {
namespace {

/// The offsets, along one axis, of the taps of a window that lie within the image.
struct Taps {
  Taps(const PooledAxis& axis, std::int64_t window, std::int64_t unit)
      : step(axis.dilation * unit) {
    const std::int64_t start = window * axis.stride - axis.before;
    const std::int64_t skipped = start < 0 ? (axis.dilation - 1 - start) / axis.dilation : 0;
    begin = (start + skipped * axis.dilation) * unit;
    end = std::min(start + axis.taps * axis.dilation, axis.size) * unit;
  }

  std::int64_t begin;
  std::int64_t end;
  std::int64_t step;
};

/// Calls `body(column, place, for_each_tap)` for each window of a row and each place in its
/// channels.
template <class T, class Body>
void for_each_window(const PoolGeometry& geometry, std::int64_t row, const Body& body) {
  const Taps down(geometry.down, row, geometry.across.size * geometry.channels);
  for (std::int64_t column = 0; column < geometry.across.windows; ++column) {
    const Taps across(geometry.across, column, geometry.channels);
    const auto for_each_tap = [&](const auto& visit) {
      for (std::int64_t y = down.begin; y < down.end; y += down.step) {
        for (std::int64_t x = across.begin; x < across.end; x += across.step) {
          visit(y + x);
        }
      }
    };
    for_each_place<T>(geometry.channels, [&](auto place) { body(column, place, for_each_tap); });
  }
}

template <class T>
Vector<T> window_max(const T* image, auto place, const auto& for_each_tap) {
  Vector<T> largest = -std::numeric_limits<T>::infinity();
  for_each_tap([&](std::int64_t tap) {
    const Vector<T> value = place.load(image + tap);
    largest = select(is_nan(value), value, larger(value, largest));
  });
  return largest;
}

template <class T>
[[gnu::flatten]] void max_pool(PoolGeometry geometry, std::int64_t row, const T* image, T* out) {
  for_each_window<T>(geometry, row, [&](std::int64_t column, auto place, const auto& for_each_tap) {
    place.store(out + column * geometry.channels, window_max(image, place, for_each_tap));
  });
}

template <class T>
[[gnu::flatten]] void max_pool_backward(PoolGeometry geometry, std::int64_t row, const T* image,
                                        const T* d_out, T* d_image) {
  const Vector<T> zero = T{0};
  for_each_window<T>(geometry, row, [&](std::int64_t column, auto place, const auto& for_each_tap) {
    const Vector<T> largest = window_max(image, place, for_each_tap);
    Vector<T> unclaimed = place.load(d_out + column * geometry.channels);
    for_each_tap([&](std::int64_t tap) {
      const Vector<T> value = place.load(image + tap);
      const auto wins = value == largest || is_nan(value);
      place.store(d_image + tap, place.load(d_image + tap) + select(wins, unclaimed, zero));
      unclaimed = select(wins, zero, unclaimed);
    });
  });
}

template <class T>
[[gnu::flatten]] void sum_rows(CentredRows<T> rows, T* sums) {
  const std::int64_t size = rows.count * rows.channels;
  for_each_place<T>(rows.channels, [&](auto place) {
    const Vector<T> centre = place.load(rows.centre);
    Vector<T> offsets = T{0};
    Vector<T> products = T{0};
    Vector<T> weights = T{0};
    for (std::int64_t at = 0; at < size; at += rows.channels) {
      const Vector<T> centred = place.load(rows.x + at) - centre;
      const Vector<T> weight = rows.d != nullptr ? place.load(rows.d + at) : centred;
      offsets += centred;
      products = fma(centred, weight, products);
      weights += weight;
    }
    place.store(sums, offsets);
    place.store(sums + rows.channels, products);
    place.store(sums + 2 * rows.channels, weights);
  });
}

template <class T>
[[gnu::flatten]] void scale_rows(CentredRows<T> rows, const T* slope, const T* offset,
                                 const T* gain, T* out) {
  const std::int64_t size = rows.count * rows.channels;
  for (std::int64_t at = 0; at < size; at += rows.channels) {
    for_each_place<T>(rows.channels, [&](auto place) {
      const Vector<T> line = fma(place.load(rows.x + at) - place.load(rows.centre),
                                 place.load(slope), place.load(offset));
      place.store(out + at,
                  rows.d != nullptr ? fma(place.load(rows.d + at), place.load(gain), line) : line);
    });
  }
}

template <class T>
constexpr ChannelLoops<T> kLoops{&max_pool<T>, &max_pool_backward<T>, &sum_rows<T>, &scale_rows<T>};

}  // namespace

extern constinit const ChannelKernels kChannelKernels{kLoops<float>, kLoops<double>};

}  // namespace tendril::detail::cpu::isa
