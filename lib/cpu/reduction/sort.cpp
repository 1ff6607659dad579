// Each element becomes an unsigned key that ascends in the wanted order, so one set of algorithms
// serves every dtype and both directions.

#include "cpu/reduction/sort.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
#include <span>
#include <type_traits>
#include <utility>

#include <tendril/dtype.hpp>

#include "base/pool.hpp"
#include "cpu/layout/copy.hpp"
#include "cpu/runtime/parallel.hpp"

namespace tendril::detail::cpu {
namespace {

constexpr std::int64_t kElementsPerThread = 4096;
// Up to this length, comparing all pairs is quicker than any method that branches.
constexpr std::int64_t kShortRow = 48;
// A heap pays when it keeps no more than one element in so many.
constexpr std::int64_t kHeapShare = 32;

template <class T>
using KeyOf = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

template <class T>
KeyOf<T> ascending_key(T value) {
  using Key = KeyOf<T>;
  constexpr Key kSign = Key{1} << (std::numeric_limits<Key>::digits - 1);
  const auto bits = std::bit_cast<Key>(value);
  if constexpr (std::floating_point<T>) {
    constexpr auto kInfinity = std::bit_cast<Key>(std::numeric_limits<T>::infinity());
    const Key magnitude = bits & ~kSign;
    const Key negative = Key{0} - (bits / kSign);
    return magnitude > kInfinity ? ~Key{0} : kSign + ((magnitude ^ negative) - negative);
  } else {
    return std::signed_integral<T> ? bits ^ kSign : bits;
  }
}

template <class Key>
struct Entry {
  Key key;
  Key position;

  bool operator<(const Entry& other) const {
    return key < other.key || (key == other.key && position < other.position);
  }
};

template <class Key, std::size_t Length>
void sort_by_ranks(std::span<std::int64_t> out, std::span<const Key, Length> keys) {
  std::int64_t unwanted = 0;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    Key rank = 0;
    for (std::size_t j = 0; j < keys.size(); ++j) {
      const Key less = keys[j] < keys[i];
      const Key equal = keys[j] == keys[i];
      const Key earlier = static_cast<Key>(j) < static_cast<Key>(i);
      rank += less | (equal & earlier);
    }
    *(rank < out.size() ? &out[rank] : &unwanted) = static_cast<std::int64_t>(i);
  }
}

/// A loop over very few keys costs more than its comparisons, unless its length is a constant.
template <class Key>
void sort_short_row(std::span<std::int64_t> out, std::span<const Key> keys) {
  switch (keys.size()) {
    case 2:
      return sort_by_ranks(out, keys.template first<2>());
    case 3:
      return sort_by_ranks(out, keys.template first<3>());
    case 4:
      return sort_by_ranks(out, keys.template first<4>());
    default:
      return sort_by_ranks(out, keys);
  }
}

template <class Key>
void select_by_heap(std::span<std::int64_t> out, std::span<const Key> keys, Entry<Key>* room) {
  constexpr std::size_t kGroup = 16;
  const std::span best(room, out.size());
  for (Key i = 0; i < best.size(); ++i) {
    best[i] = {keys[i], i};
  }
  std::make_heap(best.begin(), best.end());
  for (std::size_t next = best.size(); next < keys.size();) {
    Key found = next + kGroup > keys.size() ? 1 : 0;
    if (found == 0) {
#pragma omp simd reduction(| : found)
      for (std::size_t i = next; i < next + kGroup; ++i) {
        found |= static_cast<Key>(keys[i] < best[0].key);
      }
    }
    const std::size_t end = std::min(next + kGroup, keys.size());
    for (; found != 0 && next < end; ++next) {
      if (keys[next] < best[0].key) {
        std::pop_heap(best.begin(), best.end());
        best.back() = {keys[next], static_cast<Key>(next)};
        std::push_heap(best.begin(), best.end());
      }
    }
    next = end;
  }
  std::sort_heap(best.begin(), best.end());
  std::ranges::transform(best, out.begin(), &Entry<Key>::position);
}

constexpr int kWidestDigit = 11;

/// A key that at least `count` keys do not exceed, and as a rule not many more.
template <class Key>
Key bound_of_first(std::size_t count, std::span<const Key> keys) {
  constexpr int kWidth = 10;
  Key low = keys[0];
  Key high = keys[0];
  for (const Key key : keys) {
    low = std::min(low, key);
    high = std::max(high, key);
  }
  const int shift = std::max(static_cast<int>(std::bit_width(high - low)) - kWidth, 0);
  std::array<Key, 1 << kWidth> counts{};
  for (const Key key : keys) {
    ++counts[(key - low) >> shift];
  }
  Key buckets = 0;
  for (std::size_t seen = 0; seen < count; ++buckets) {
    seen += counts[buckets];
  }
  return low + std::min<Key>((buckets << shift) - 1, high - low);
}

/// Sorts stably by the digit `key >> shift & mask`. `tables` has `mask + 1` counts for each part.
template <class Key>
void sort_by_digit(std::span<Entry<Key>> to, std::span<const Entry<Key>> from, int shift, Key mask,
                   std::span<Key> tables) {
  const std::size_t digits = mask + 1;
  const auto parts = static_cast<int>(tables.size() / digits);
  const auto for_each_entry = [&](auto visit) {
    parallel_parts(parts, [&](int part) {
      const auto [first, end] = std::pair(part_begin(std::ssize(from), parts, part),
                                          part_begin(std::ssize(from), parts, part + 1));
      std::for_each(from.begin() + first, from.begin() + end,
                    [=, table = &tables[part * digits]](Entry<Key> entry) {
                      visit(table[entry.key >> shift & mask], entry);
                    });
    });
  };
  std::ranges::fill(tables, 0);
  for_each_entry([](Key& count, Entry<Key> /*entry*/) { ++count; });
  Key start = 0;
  for (std::size_t digit = 0; digit < digits; ++digit) {
    for (std::size_t at = digit; at < tables.size(); at += digits) {
      start += std::exchange(tables[at], start);
    }
  }
  for_each_entry([to](Key& next, Entry<Key> entry) { to[next++] = entry; });
}

/// A radix sort from the lowest digit up, over just the bits in which the keys differ. `room` holds
/// twice as many entries as there are keys.
template <class Key>
void sort_by_digits(std::span<std::int64_t> out, std::span<const Key> keys, Entry<Key>* room) {
  const Key bound = 2 * out.size() < keys.size() ? bound_of_first(out.size(), keys) : ~Key{0};
  std::size_t kept = 0;
  Key some = 0;
  Key all = ~Key{0};
  for (std::size_t i = 0; i < keys.size(); ++i) {
    room[kept] = {keys[i], static_cast<Key>(i)};
    kept += keys[i] <= bound ? 1 : 0;
    some |= keys[i];
    all &= keys[i];
  }
  Key differing = some ^ all;
  std::span from(room, kept);
  std::span to(room + kept, kept);
  const int widest = std::clamp(static_cast<int>(std::bit_width(kept)) - 1, 7, kWidestDigit);
  const int parts = part_count(std::ssize(from), 4 * kElementsPerThread);
  const Scratch tables(sizeof(Key) * static_cast<std::size_t>(parts) << widest);
  while (differing != 0) {
    const int shift = std::countr_zero(differing);
    const auto left = static_cast<int>(std::bit_width(differing >> shift));
    const int passes = (left + widest - 1) / widest;
    const Key mask = (Key{1} << (left + passes - 1) / passes) - 1;
    differing &= ~(mask << shift);
    sort_by_digit<Key>(to, from, shift, mask, {tables.as<Key>(), (std::size_t{mask} + 1) * parts});
    std::swap(from, to);
  }
  std::ranges::transform(from.first(out.size()), out.begin(), &Entry<Key>::position);
}

/// `T` holds every value of `in`, and its key every position.
template <class T>
void sort_as(Order order, const ArrayView& out, const ArrayView& in) {
  using Key = KeyOf<T>;
  const bool is_ready = in.dense && in.dtype == dtype_of<T>;
  const Scratch staged(is_ready ? 0 : static_cast<std::size_t>(in.size) * sizeof(T));
  if (!is_ready) {
    std::array<std::int64_t, kMaxRank> strides;
    std::exclusive_scan(std::reverse_iterator(in.shape + in.rank), std::reverse_iterator(in.shape),
                        std::reverse_iterator(strides.data() + in.rank), std::int64_t{1},
                        std::multiplies());
    copy({staged.as<std::byte>(), in.shape, strides.data(), in.size, in.rank, dtype_of<T>, true},
         in);
  }
  const T* values = is_ready ? reinterpret_cast<const T*>(in.data) : staged.as<T>();
  const std::int64_t length = in.shape[in.rank - 1];
  const std::int64_t count = out.shape[out.rank - 1];
  const bool by_heap = length > kShortRow && count <= length / kHeapShare;
  const Key flip = order == Order::descending ? ~Key{0} : 0;

  parallel_for(
      in.size / length, kElementsPerThread / length, [&](std::int64_t row, std::int64_t end) {
        const Scratch key_memory(static_cast<std::size_t>(length) * sizeof(Key));
        const Scratch room(static_cast<std::size_t>(by_heap ? count : 2 * length) *
                           sizeof(Entry<Key>));
        const std::span keys(key_memory.as<Key>(), length);
        for (; row < end; ++row) {
          std::ranges::transform(std::span(values + row * length, length), keys.begin(),
                                 [flip](T value) { return ascending_key(value) ^ flip; });
          const std::span positions(reinterpret_cast<std::int64_t*>(out.data) + row * count, count);
          if (length <= kShortRow) {
            sort_short_row<Key>(positions, keys);
          } else if (by_heap) {
            select_by_heap<Key>(positions, keys, room.as<Entry<Key>>());
          } else {
            sort_by_digits<Key>(positions, keys, room.as<Entry<Key>>());
          }
        }
      });
}

}  // namespace

void sort_positions(Order order, const ArrayView& out, const ArrayView& in) {
  if (out.size == 0) {
    return;
  }
  const bool is_wide =
      itemsize(in.dtype) == 8 || in.shape[in.rank - 1] > std::numeric_limits<std::uint32_t>::max();
  if (is_floating(in.dtype)) {
    (is_wide ? sort_as<double> : sort_as<float>)(order, out, in);
  } else if (is_unsigned_integer(in.dtype)) {
    (is_wide ? sort_as<std::uint64_t> : sort_as<std::uint32_t>)(order, out, in);
  } else {
    (is_wide ? sort_as<std::int64_t> : sort_as<std::int32_t>)(order, out, in);
  }
}

}  // namespace tendril::detail::cpu
