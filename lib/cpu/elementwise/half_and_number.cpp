#include "cpu/elementwise/half_and_number.hpp"

#include <algorithm>
#include <cstdint>

#include "cpu/layout/copy.hpp"
#include "cpu/runtime/parallel.hpp"

namespace tendril::detail::cpu {

void map_half_and_number(std::size_t formula, Form form, const ArrayView& out,
                         const ArrayView& halves, float number) {
  constexpr std::int64_t kBlock = 1024;
  /// The blocks that an addition gets through in about the time that it takes to wake a thread.
  constexpr std::int64_t kGrain = 32;
  const Loop run = loop(formula, float32, form);
  const auto run_blocks = [&](std::int64_t first, std::int64_t last) {
    alignas(64) float wide[kBlock];
    const float* a = form == Form::scalar_first ? &number : wide;
    const float* b = form == Form::scalar_first ? wide : &number;
    for (std::int64_t begin = first * kBlock; begin < last * kBlock; begin += kBlock) {
      const std::int64_t count = std::min(kBlock, out.size - begin);
      std::byte* const to = out.data + begin * itemsize(out.dtype);
      convert(wide, float32, halves.data + begin * itemsize(halves.dtype), halves.dtype, count);
      if (out.dtype == bool_) {
        run(to, a, b, count);
      } else {
        run(wide, a, b, count);
        convert(to, out.dtype, wide, float32, count);
      }
    }
  };
  const std::int64_t grain =
      std::max(kGrain / formula::kDescriptions[formula].cost, kSerialElements / kBlock / 2);
  parallel_for((out.size + kBlock - 1) / kBlock, grain, run_blocks);
}

}  // namespace tendril::detail::cpu
