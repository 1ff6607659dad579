#pragma once

#include <cstdint>

#include "cpu/random/threefry.hpp"

namespace tendril::detail::cpu {

struct ThreefryKey {
  std::uint32_t first;
  std::uint32_t second;
};

struct ThreefryKernels {
  /// What `threefry` does, for adjacent keys and on the calling thread.
  void (*hash)(ThreefryOutput output, void* out, const ThreefryKey* keys, std::int64_t key_count,
               std::uint64_t first, std::int64_t count);
};

}  // namespace tendril::detail::cpu
