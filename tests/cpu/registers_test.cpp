#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>

#include <tendril/tendril.hpp>

#include "support/catch.hpp"
#include "support/instruction_sets.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace tendril::testing {
namespace {

// Compilers clear the registers only when they optimise for speed.
#if defined(__x86_64__) && defined(TENDRIL_RELEASE_BUILD)

bool upper_halves_are_in_use() {
  constexpr std::uint32_t kAvxAndAvx512 = 0x44;
  std::uint32_t low = 0;
  std::uint32_t high = 0;
  asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(1));
  return (low & kAvxAndAvx512) != 0;
}

/// False where the processor does not tell whether they are clear.
bool clear_upper_halves() {
  constexpr unsigned kTellsUse = 4;
  unsigned features = 0;
  unsigned unused = 0;
  if (instruction_sets().size() == 1 ||
      __get_cpuid_count(0xd, 1, &features, &unused, &unused, &unused) == 0 ||
      (features & kTellsUse) == 0) {
    return false;
  }
  asm volatile("vzeroupper");
  return !upper_halves_are_in_use();
}

#else

bool upper_halves_are_in_use() { return false; }
bool clear_upper_halves() { return false; }

#endif

// While they are in use, Intel processors run the SSE code of the calling program slowly.
TEST_CASE("ops leave the upper halves of the vector registers clear") {
  if (!clear_upper_halves()) {
    WARN("skipped: needs a release build and an x86 processor that reports the registers' use");
    return;
  }
  const DType dtype = GENERATE(float32, float64, float16, int32, uint8);
  const std::int64_t size = GENERATE(3, 37);
  const Tensor x = ones({size, size}, dtype);
  using Op = std::pair<std::string_view, std::function<Tensor()>>;
  const Op ops[]{{"add", [&] { return x + x; }},
                 {"less", [&] { return x < x; }},
                 {"exp", [&] { return exp(x); }},
                 {"astype", [&] { return x.astype(int16); }},
                 {"sum", [&] { return sum(x, 0); }},
                 {"max", [&] { return max(x, 1); }},
                 {"cumsum", [&] { return cumsum(x, 0); }},
                 {"matmul", [&] { return matmul(x, x); }},
                 {"softmax", [&] { return softmax(x.astype(float32), 1); }}};
  for_each_instruction_set([&] {
    for (const Op& op : ops) {
      clear_upper_halves();
      const Tensor result = op.second();
      const bool in_use = upper_halves_are_in_use();
      CAPTURE(op.first, detail::index_of(dtype), size);
      CHECK_FALSE(in_use);
    }
  });
}

}  // namespace
}  // namespace tendril::testing
