#include "cpu/random/threefry.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include <tendril/dtype.hpp>

#include "base/pool.hpp"
#include "cpu/layout/copy.hpp"
#include "cpu/random/threefry_kernels.hpp"
#include "cpu/runtime/kernel_table.hpp"
#include "cpu/runtime/parallel.hpp"

namespace tendril::detail::cpu {
namespace {

constexpr std::int64_t kCountersPerThread = 8192;

void hash_adjacent_keys(ThreefryOutput output, std::byte* out, const ThreefryKey* keys,
                        std::int64_t key_count, std::uint64_t first, std::int64_t count) {
  const auto hash = kernels().threefry->hash;
  const std::int64_t result_bytes = output == ThreefryOutput::bits32 ? 4 : 8;
  parallel_for(key_count * count, kCountersPerThread, [&](std::int64_t begin, std::int64_t end) {
    // A range may begin and end inside a key, and has whole keys in between.
    while (begin < end) {
      const std::int64_t skipped = begin % count;
      const std::int64_t counters = std::min(count - skipped, end - begin);
      const std::int64_t run = counters == count ? (end - begin) / count : 1;
      hash(output, out + begin * result_bytes, keys + begin / count, run,
           first + static_cast<std::uint64_t>(skipped), counters);
      begin += run * counters;
    }
  });
}

}  // namespace

void threefry(ThreefryOutput output, const ArrayView& out, const ArrayView& keys,
              std::uint64_t first, std::int64_t count) {
  if (keys.size == 0 || count == 0) {
    return;
  }
  if (keys.dense) {
    hash_adjacent_keys(output, out.data, reinterpret_cast<const ThreefryKey*>(keys.data),
                       keys.size / 2, first, count);
    return;
  }
  std::array<std::int64_t, kMaxRank> strides;
  std::int64_t stride = 1;
  for (auto axis = static_cast<std::size_t>(keys.rank); axis-- > 0;) {
    strides[axis] = stride;
    stride *= keys.shape[axis];
  }
  const Scratch adjacent(static_cast<std::size_t>(keys.size) * sizeof(std::uint32_t));
  copy({adjacent.as<std::byte>(), keys.shape, strides.data(), keys.size, keys.rank, uint32, true},
       keys);
  hash_adjacent_keys(output, out.data, adjacent.as<ThreefryKey>(), keys.size / 2, first, count);
}

}  // namespace tendril::detail::cpu
