#pragma once

#include <cstdint>

#include "base/array_view.hpp"

namespace tendril::detail::cpu {

/// What is kept of the two words that Threefry-2x32 gives for one counter.
enum class ThreefryOutput {
  both_words,  ///< Two uint32, which make a new key.
  bits32,      ///< One uint32: the first word xor the second.
  bits64,      ///< One uint64: the first word above the second.
};

/// Hashes the counters `first` to `first + count`, each as its high word and then its low word,
/// under every key of the uint32 `keys` [..., 2]. The dense `out` gets one key's results after
/// another.
void threefry(ThreefryOutput output, const ArrayView& out, const ArrayView& keys,
              std::uint64_t first, std::int64_t count);

}  // namespace tendril::detail::cpu
