// Sorting and searching. Elements of any dtype become unsigned keys in the same order. Rows that
// fit in shared memory are sorted there; longer ones go to CUB's radix sort. `topk` first selects
// the best of a long row, and sorts only those.

#include <bit>
#include <cstdint>

#include <tendril/backend/builtin_attributes.hpp>

#include "cuda/copy.hpp"
#include "cuda/indexer.cuh"
#include "cuda/kernels.hpp"
#include "cuda/sort.hpp"
#include "cuda/teams.cuh"

namespace tendril::detail::gpu {
namespace {

/// How many bits the keys of a dtype have.
__host__ __device__ int key_bits(DType dtype) {
  const auto bits = static_cast<int>(8 * itemsize(dtype));
  return is_floating(dtype) ? most(bits, 32) : bits;
}

/// Both zeros have one key, and every NaN has the last.
template <class Wide>
__device__ std::uint64_t key_of(const void* data, std::int64_t offset, DType dtype) {
  using Word = WordOf<sizeof(Wide)>;
  const Wide x = load_as<Wide>(data, offset, dtype);
  const Word sign = Word{1} << (key_bits(dtype) - 1);
  const auto bits = same_bits<Word>(x);
  if constexpr (std::floating_point<Wide>) {
    return is_not_a_number(x) ? ~Word{0} : x < 0 ? ~bits : bits | sign;
  } else {
    return std::is_signed_v<Wide> ? bits + sign : bits;
  }
}

/// Dense rows of elements, which are read as keys. No size is zero.
struct Sortable {
  const void* data;
  DType dtype;
  /// The bits to flip, which reverses the order.
  std::uint64_t flip;
  /// The position that each element stands for. If this is null, that is its own.
  const std::int64_t* positions;
  std::int64_t rows;
  std::int64_t length;
  int bits;

  __device__ std::uint64_t key(std::int64_t offset) const {
    return flip ^ (dtype == DType::float64    ? key_of<double>(data, offset, dtype)
                   : is_floating(dtype)       ? key_of<float>(data, offset, dtype)
                   : is_signed_integer(dtype) ? key_of<std::int64_t>(data, offset, dtype)
                                              : key_of<std::uint64_t>(data, offset, dtype));
  }

  __device__ std::int64_t position(std::int64_t row, std::int64_t column) const {
    return positions != nullptr ? positions[row * length + column] : column;
  }
};

__global__ void make_keys(Sortable elements, std::uint64_t* keys) {
  for (std::int64_t item = first_item(); item < elements.rows * elements.length;
       item += item_step()) {
    keys[item] = elements.key(item);
  }
}

struct Keyed {
  std::uint64_t key;
  std::int64_t position;

  __device__ bool precedes(const Keyed& other) const {
    return key < other.key || (key == other.key && position < other.position);
  }
};

constexpr int kLongestInBlock = 2048;

/// A bitonic network on tiles of `tile` entries, in which each row is padded to `width`. Both are
/// powers of two. It writes the first `kept` positions of each row.
__global__ void __launch_bounds__(kLargestBlock)
    sort_tiles(Sortable keys, std::int64_t* positions, int kept, int width, int tile) {
  auto* entries = shared_memory<Keyed>();
  const std::int64_t rows = tile / width;
  for (std::int64_t top = blockIdx.x * rows; top < keys.rows; top += gridDim.x * rows) {
    const auto offset_of = [&](int entry) -> std::int64_t {
      const std::int64_t row = top + entry / width;
      const int column = entry % width;
      return row < keys.rows && column < keys.length ? row * keys.length + column : -1;
    };
    for (int entry = thread_in_block(); entry < tile; entry += threads_in_block()) {
      const std::int64_t offset = offset_of(entry);
      entries[entry] = {offset < 0 ? UINT64_MAX : keys.key(offset), entry % width};
    }
    __syncthreads();
    for (int run = 2; run <= width; run *= 2) {
      for (int gap = run / 2; gap > 0; gap /= 2) {
        for (int pair = thread_in_block(); pair < tile / 2; pair += threads_in_block()) {
          const int low = 2 * pair - (pair & (gap - 1));
          const Keyed first = entries[low];
          const Keyed second = entries[low + gap];
          const bool ascends = run == width || (low & run) == 0;
          if (second.precedes(first) == ascends) {
            entries[low] = second;
            entries[low + gap] = first;
          }
        }
        __syncthreads();
      }
    }
    // Each thread reads the entries that it writes next, so the next tile needs no barrier first.
    for (int entry = thread_in_block(); entry < tile; entry += threads_in_block()) {
      if (const std::int64_t row = top + entry / width; row < keys.rows && entry % width < kept) {
        positions[row * kept + entry % width] = keys.position(row, entries[entry].position);
      }
    }
  }
}

/// Takes positions in the whole array apart into rows and positions within them.
__global__ void split_positions(std::int64_t* positions, std::uint64_t* rows, Divisor length,
                                std::int64_t count) {
  for (std::int64_t item = first_item(); item < count; item += item_step()) {
    const std::int64_t row = length.quotient(positions[item]);
    rows[item] = static_cast<std::uint64_t>(row);
    positions[item] -= row * length.value();
  }
}

/// Sorts all rows as one, and then by row, which keeps the order within each.
void sort_long_rows(Stream& stream, std::int64_t* positions, const KeyRows& keys) {
  const std::int64_t count = keys.rows * keys.length;
  const Scratch<std::int64_t> unsorted(stream, count);
  const Scratch<std::uint64_t> unused_keys(stream, count);
  if (keys.rows == 1) {
    iota(stream, unsorted.get(), count);
    radix_sort(stream, keys.keys, unused_keys.get(), unsorted.get(), positions, count, keys.bits);
    return;
  }
  const Scratch<std::uint64_t> rows(stream, count);
  iota(stream, positions, count);
  radix_sort(stream, keys.keys, unused_keys.get(), positions, unsorted.get(), count, keys.bits);
  launch(stream, split_positions, grid_for(stream, count), unsorted.get(), rows.get(),
         Divisor(keys.length), count);
  radix_sort(stream, rows.get(), unused_keys.get(), unsorted.get(), positions, count,
             static_cast<int>(std::bit_width(static_cast<std::uint64_t>(keys.rows - 1))));
}

void sort_short_rows(Stream& stream, std::int64_t* positions, const Sortable& keys,
                     std::int64_t kept) {
  const int width = power_of_two_for(keys.length, kLongestInBlock);
  const int tile = most(power_of_two_for(keys.rows * width, 2 * kBlock), most(width, 2 * kWarp));
  const Grid grid{capped_blocks(stream, divide_up(keys.rows, tile / width)), tile / 2,
                  sizeof(Keyed) * tile};
  launch(stream, sort_tiles, grid, keys, positions, static_cast<int>(kept), width, tile);
}

/// Replaces each column of `elements` by the position that it stands for.
__global__ void look_up_positions(Sortable elements, Divisor length, std::int64_t* columns) {
  for (std::int64_t item = first_item(); item < elements.rows * elements.length;
       item += item_step()) {
    columns[item] = elements.position(length.quotient(item), columns[item]);
  }
}

constexpr int kDigitBits = 8;
static_assert(1 << kDigitBits == kBlock, "a thread has one digit's count");

/// The sum of the values of the threads before this one, and that of all.
struct Running {
  std::int64_t before;
  std::int64_t total;
};

/// The whole block must call it together.
__device__ Running running_sum(std::int64_t value) {
  auto* by_warp = shared_memory<std::int64_t>();
  const int warp = thread_in_block() / kWarp;
  const int lane = thread_in_block() % kWarp;
  std::int64_t sum = value;
  for (int distance = 1; distance < kWarp; distance *= 2) {
    const std::int64_t below = shuffle_up(sum, distance);
    sum += lane >= distance ? below : 0;
  }
  if (lane == kWarp - 1) {
    by_warp[warp] = sum;
  }
  __syncthreads();
  Running running{sum - value, 0};
  for (int other = 0; other < kBlock / kWarp; ++other) {
    running.before += other < warp ? by_warp[other] : 0;
    running.total += by_warp[other];
  }
  __syncthreads();
  return running;
}

/// The `wanted` least keys of a part are all those below `key`, and the first `equal` that are it.
struct Threshold {
  std::uint64_t key;
  std::int64_t equal;
};

struct Selecting {
  std::int64_t by_warp[kBlock / kWarp];
  unsigned long long counts[kBlock];
  Threshold found;
};

/// Finds it digit by digit, from the highest. The whole block must call it together.
__device__ Threshold threshold_of(const Sortable& elements, std::int64_t begin, std::int64_t end,
                                  std::int64_t wanted) {
  Selecting& shared = *shared_memory<Selecting>();
  Threshold found{0, wanted};
  for (int shift = elements.bits - kDigitBits; shift >= 0; shift -= kDigitBits) {
    shared.counts[thread_in_block()] = 0;
    __syncthreads();
    for (std::int64_t at = begin + thread_in_block(); at < end; at += kBlock) {
      if (const std::uint64_t digit = (elements.key(at) ^ found.key) >> shift; digit < kBlock) {
        atomicAdd(&shared.counts[digit], 1ULL);
      }
    }
    __syncthreads();
    const auto count = static_cast<std::int64_t>(shared.counts[thread_in_block()]);
    const std::int64_t before = running_sum(count).before;
    if (before < found.equal && found.equal <= before + count) {
      shared.found = {found.key | std::uint64_t{threadIdx.x} << shift, found.equal - before};
    }
    __syncthreads();
    found = shared.found;
  }
  return found;
}

/// Cuts each row into `parts`, of which the last takes the rest. It writes the `wanted` least keys
/// of each part, in the order in which they stand, and their positions.
__global__ void __launch_bounds__(kBlock)
    select_least(Sortable elements, std::int64_t parts, std::int64_t wanted, std::uint64_t* keys,
                 std::int64_t* positions) {
  const std::int64_t part_length = elements.length / parts;
  for (std::int64_t task = blockIdx.x; task < elements.rows * parts; task += gridDim.x) {
    const std::int64_t row = task / parts;
    const std::int64_t start = row * elements.length;
    const std::int64_t begin = start + task % parts * part_length;
    const std::int64_t end =
        (task + 1) % parts == 0 ? start + elements.length : begin + part_length;
    const Threshold threshold = threshold_of(elements, begin, end, wanted);
    std::int64_t below = 0;
    std::int64_t equal = 0;
    for (std::int64_t first = begin; first < end; first += kBlock) {
      const std::int64_t at = first + thread_in_block();
      const std::uint64_t key = at < end ? elements.key(at) : 0;
      const bool is_below = at < end && key < threshold.key;
      const bool is_equal = at < end && key == threshold.key;
      // One sum counts both, in its two halves.
      const Running running = running_sum(is_below ? std::int64_t{1} << 32 : is_equal ? 1 : 0);
      const std::int64_t earlier_equal = equal + (running.before & UINT32_MAX);
      if (is_below || (is_equal && earlier_equal < threshold.equal)) {
        const std::int64_t place =
            task * wanted + below + (running.before >> 32) + least(earlier_equal, threshold.equal);
        keys[place] = key;
        positions[place] = elements.position(row, at - start);
      }
      below += running.total >> 32;
      equal += running.total & UINT32_MAX;
    }
  }
}

/// Writes the positions of the `kept` least keys of each row, in their order.
void sort_least(Stream& stream, std::int64_t* positions, const Sortable& elements,
                std::int64_t kept) {
  if (elements.length <= kLongestInBlock) {
    sort_short_rows(stream, positions, elements, kept);
    return;
  }
  if (kept == elements.length) {
    const std::int64_t count = elements.rows * elements.length;
    const Scratch<std::uint64_t> keys(stream, count);
    launch(stream, make_keys, grid_for(stream, count), elements, keys.get());
    sort_long_rows(stream, positions, {keys.get(), elements.rows, elements.length, elements.bits});
    if (elements.positions != nullptr) {
      launch(stream, look_up_positions, grid_for(stream, count), elements, Divisor(elements.length),
             positions);
    }
    return;
  }
  // A part keeps at most one element in 32, unless it is the whole row.
  const std::int64_t parts = most(elements.length / most(32 * kept, kLongestInBlock), 1);
  const std::int64_t tasks = elements.rows * parts;
  const Scratch<std::uint64_t> keys(stream, tasks * kept);
  const Scratch<std::int64_t> origins(stream, tasks * kept);
  launch(stream, select_least, {capped_blocks(stream, tasks), kBlock, sizeof(Selecting)}, elements,
         parts, kept, keys.get(), origins.get());
  sort_least(stream, positions,
             {keys.get(), uint64, 0, origins.get(), elements.rows, parts * kept, elements.bits},
             kept);
}

template <bool Descending>
void sort_last_axis(Stream& stream, const Job& job) {
  const View& out = job.outputs[0];
  if (out.size() == 0) {
    return;
  }
  const Dense dense(stream, job.inputs[0]);
  const View& x = dense.view();
  const int bits = key_bits(x.dtype);
  sort_least(stream, out.as<std::int64_t>(),
             {x.data, x.dtype, Descending ? UINT64_MAX >> (64 - bits) : 0, nullptr,
              x.size(0, x.rank - 1), x.sizes().back(), bits},
             out.sizes().back());
}

struct Search {
  const void* sorted;
  std::int64_t length;
  const void* values;
  std::int64_t count;
  Divisor values_per_row;
  DType dtype;
  bool right;
};

template <class Wide>
__global__ void bisect(Search search, std::int64_t* positions) {
  for (std::int64_t item = first_item(); item < search.count; item += item_step()) {
    const std::int64_t row = search.values_per_row.quotient(item) * search.length;
    const std::uint64_t wanted = key_of<Wide>(search.values, item, search.dtype);
    std::int64_t low = 0;
    std::int64_t high = search.length;
    while (low < high) {
      const std::int64_t middle = low + (high - low) / 2;
      const std::uint64_t key = key_of<Wide>(search.sorted, row + middle, search.dtype);
      if (key < wanted || (search.right && key == wanted)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    positions[item] = low;
  }
}

void searchsorted(Stream& stream, const Job& job) {
  const View& out = job.outputs[0];
  if (out.size() == 0) {
    return;
  }
  const Dense sorted(stream, job.inputs[0]);
  const Dense values(stream, job.inputs[1]);
  const View& rows = sorted.view();
  const Search search{.sorted = rows.data,
                      .length = rows.sizes().back(),
                      .values = values.as<void>(),
                      .count = out.size(),
                      .values_per_row = Divisor(out.size() / rows.size(0, rows.rank - 1)),
                      .dtype = rows.dtype,
                      .right = job.attributes<backend::SearchAttributes>().right};
  with_wide_type(rows.dtype, [&]<class Wide>(Tag<Wide>) {
    launch(stream, bisect<Wide>, grid_for(stream, search.count), search, out.as<std::int64_t>());
  });
}

}  // namespace

void sort_positions(Stream& stream, std::int64_t* positions, const KeyRows& keys) {
  if (keys.length > kLongestInBlock) {
    sort_long_rows(stream, positions, keys);
  } else {
    sort_short_rows(stream, positions,
                    {keys.keys, uint64, 0, nullptr, keys.rows, keys.length, keys.bits},
                    keys.length);
  }
}

Entries sorting_kernels() {
  static constexpr Entry kEntries[] = {
      {"argsort", sort_last_axis<false>},
      {"searchsorted", searchsorted},
      {"topk", sort_last_axis<true>},
  };
  return kEntries;
}

}  // namespace tendril::detail::gpu
