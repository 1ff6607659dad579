// Sorting and searching. Elements of any dtype become unsigned keys in the same order. Rows that
// fit in shared memory are sorted there; longer ones go to CUB's radix sort.

#include <bit>
#include <cstdint>

#include <tendril/backend/builtin_attributes.hpp>

#include "cuda/copy.hpp"
#include "cuda/kernels.hpp"
#include "cuda/map.cuh"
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

/// The plan's setting is the bits to flip, which reverses the order.
template <class Wide>
__global__ void __launch_bounds__(kBlock) make_keys(const __grid_constant__ MapPlan plan) {
  for (std::int64_t item = first_item(); item < plan.count; item += item_step()) {
    const Offsets<kMapArrays> at = plan.indexer(item);
    static_cast<std::uint64_t*>(plan.data[0])[at.of[0]] =
        key_of<Wide>(plan.data[1], at.of[1], plan.dtypes[1]) ^ plan.setting;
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
/// powers of two.
__global__ void __launch_bounds__(kLargestBlock)
    sort_tiles(KeyRows keys, std::int64_t* positions, int width, int tile) {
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
      entries[entry] = {offset < 0 ? UINT64_MAX : keys.keys[offset], entry % width};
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
      if (const std::int64_t offset = offset_of(entry); offset >= 0) {
        positions[offset] = entries[entry].position;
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

/// Along the last axis of an `x` that is not empty.
void sort_elements(Stream& stream, std::int64_t* positions, const View& x, bool descending) {
  const int bits = key_bits(x.dtype);
  const MapKernel kernel =
      with_wide_type(x.dtype, []<class Wide>(Tag<Wide>) -> MapKernel { return make_keys<Wide>; });
  const Scratch<std::uint64_t> keys(stream, x.size());
  map(stream, {.strided = kernel, .setting = descending ? UINT64_MAX >> (64 - bits) : 0},
      dense_view(keys.get(), x.sizes(), uint64), {&x, 1});
  sort_positions(stream, positions, {keys.get(), x.size(0, x.rank - 1), x.sizes().back(), bits});
}

void argsort(Stream& stream, const Job& job) {
  if (job.outputs[0].size() > 0) {
    sort_elements(stream, job.outputs[0].as<std::int64_t>(), job.inputs[0], false);
  }
}

void topk(Stream& stream, const Job& job) {
  const View& x = job.inputs[0];
  const View& out = job.outputs[0];
  if (out.size() > 0) {
    const Scratch<std::int64_t> all(stream, x.size());
    sort_elements(stream, all.get(), x, true);
    const View sorted = dense_view(all.get(), x.sizes(), int64);
    copy(stream, out, sliced(sorted, x.rank - 1, 0, out.sizes().back()));
  }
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
    return;
  }
  const int width = power_of_two_for(keys.length, kLongestInBlock);
  const int tile = most(power_of_two_for(keys.rows * width, 2 * kBlock), most(width, 2 * kWarp));
  const Grid grid{capped_blocks(stream, divide_up(keys.rows, tile / width)), tile / 2,
                  sizeof(Keyed) * tile};
  launch(stream, sort_tiles, grid, keys, positions, width, tile);
}

Entries sorting_kernels() {
  static constexpr Entry kEntries[] = {
      {"argsort", argsort},
      {"searchsorted", searchsorted},
      {"topk", topk},
  };
  return kEntries;
}

}  // namespace tendril::detail::gpu
