// CUB is slow to compile, so it has this file, and one instantiation, to itself.

#include <cub/device/device_radix_sort.cuh>

#include "cuda/sort.hpp"

namespace tendril::detail::gpu {

void radix_sort(Stream& stream, const std::uint64_t* keys, std::uint64_t* sorted_keys,
                const std::int64_t* values, std::int64_t* sorted_values, std::int64_t count,
                int bits) {
  const auto sort = [=](void* workspace, std::size_t& bytes, cudaStream_t handle) {
    check(cub::DeviceRadixSort::SortPairs(workspace, bytes, keys, sorted_keys, values,
                                          sorted_values, count, 0, bits, handle),
          "a radix sort");
  };
  // Without a workspace, it only says how much it needs.
  std::size_t needed = 0;
  sort(nullptr, needed, nullptr);
  const Scratch<std::byte> workspace(stream, static_cast<std::int64_t>(needed) + 1);
  stream.submit([sort, needed, memory = workspace.get()](cudaStream_t handle) {
    std::size_t bytes = needed;
    sort(memory, bytes, handle);
  });
}

}  // namespace tendril::detail::gpu
