#pragma once

#include <cstdint>

#include "cuda/stream.hpp"

namespace tendril::detail::gpu {

/// Dense rows of keys, in which only the lowest `bits` are ever set. No size is zero.
struct KeyRows {
  const std::uint64_t* keys;
  std::int64_t rows;
  std::int64_t length;
  int bits;
};

/// Writes for each row the positions that put it in ascending order. Equal keys keep their order.
void sort_positions(Stream& stream, std::int64_t* positions, const KeyRows& keys);

/// A stable sort of `count` pairs by the lowest `bits` of their keys. The four arrays are apart.
void radix_sort(Stream& stream, const std::uint64_t* keys, std::uint64_t* sorted_keys,
                const std::int64_t* values, std::int64_t* sorted_values, std::int64_t count,
                int bits);

}  // namespace tendril::detail::gpu
