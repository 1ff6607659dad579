#pragma once

// Loops over one contiguous row. A body is a generic lambda that gets a place in the row, so it is
// written once for the whole vectors and for the tail.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "cpu/isa/lanes.hpp"

namespace tendril::detail::cpu::isa {

template <class T>
struct WholePlace {
  std::int64_t index;

  Vector<T> load(const T* row) const { return Vector<T>::load(row + index); }
  void store(T* row, Vector<T> value) const { value.store(row + index); }
};

template <class T>
struct TailPlace {
  std::int64_t index;
  std::int64_t count;

  Vector<T> load(const T* row) const { return load_partial(row + index, count); }
  void store(T* row, Vector<T> value) const { store_partial(row + index, value, count); }
};

template <class T, class Body>
[[gnu::always_inline]] inline void for_each_place(std::int64_t length, const Body& body) {
  std::int64_t i = 0;
  for (; i + kLanes<T> <= length; i += kLanes<T>) {
    body(WholePlace<T>{i});
  }
  if (i < length) {
    body(TailPlace<T>{i, length - i});
  }
}

/// `Count` sums over a row in one pass. `terms(place)` gives an array of `Count` vectors.
template <class T, std::size_t Count, class Terms>
[[gnu::always_inline]] inline std::array<T, Count> sum_places(std::int64_t length,
                                                              const Terms& terms) {
  using Sums = std::array<Vector<T>, Count>;
  // Blocks bound the rounding error of a long row.
  constexpr std::int64_t kBlock = 128 * kLanes<T>;
  const auto add = [](Sums& sums, const Sums& more) {
#pragma GCC unroll 4
    for (std::size_t k = 0; k < Count; ++k) {
      sums[k] += more[k];
    }
  };
  std::array<double, Count> totals{};
  for (std::int64_t i = 0; i < length;) {
    const std::int64_t end = std::min(i + kBlock, length);
    Sums even;
    even.fill(T{0});
    Sums odd = even;
    for (; i + 2 * kLanes<T> <= end; i += 2 * kLanes<T>) {
      add(even, terms(WholePlace<T>{i}));
      add(odd, terms(WholePlace<T>{i + kLanes<T>}));
    }
    if (i + kLanes<T> <= end) {
      add(even, terms(WholePlace<T>{i}));
      i += kLanes<T>;
    }
    if (i < end) {
      const Sums tail = terms(TailPlace<T>{i, end - i});
#pragma GCC unroll 4
      for (std::size_t k = 0; k < Count; ++k) {
        odd[k] += select(first_lanes<T>(end - i), tail[k], Vector<T>(T{0}));
      }
      i = end;
    }
#pragma GCC unroll 4
    for (std::size_t k = 0; k < Count; ++k) {
      totals[k] += sum_lanes(even[k] + odd[k]);
    }
  }
  std::array<T, Count> rounded;
  std::ranges::transform(totals, rounded.begin(), [](double sum) { return static_cast<T>(sum); });
  return rounded;
}

// Rows go through each step in groups that fit the first-level cache, because the steps of one
// short row would wait for each other.
inline constexpr std::int64_t kGroupRows = 32;

template <class T>
std::int64_t group_rows(std::int64_t length) {
  return std::clamp<std::int64_t>(4096 / kSize<T> / length, 1, kGroupRows);
}

}  // namespace tendril::detail::cpu::isa
