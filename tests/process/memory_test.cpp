#include <cstdint>
#include <fstream>
#include <new>
#include <vector>

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <tendril/nn.hpp>

#include "base/pool.hpp"
#include "child.hpp"
#include "support/catch.hpp"
#include "trainer.hpp"

namespace tendril::testing {
namespace {

constexpr std::int64_t kMebibyte = 1 << 20;

std::int64_t mapped_bytes() {
  std::int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return pages * sysconf(_SC_PAGESIZE);
}

std::int64_t allocated_bytes() {
  const struct mallinfo2 usage = mallinfo2();
  return static_cast<std::int64_t>(usage.uordblks + usage.hblkhd);
}

template <std::invocable Action>
bool runs_out_of_memory(const Action& action) {
  try {
    static_cast<void>(action());
  } catch (const std::bad_alloc&) {
    return true;
  }
  return false;
}

TEST_CASE("work goes on after an allocation has failed under a memory cap") {
  if (!detail::caches_blocks()) {
    WARN("a sanitizer's allocator cannot work under a cap");
    return;
  }
  const auto recovers = [] {
    const Trainer trainer;
    const auto step = jit([&](const Tensor& x) { return trainer.step(x); });
    const Tensor first = step(trainer.batch);
    const State before = state(std::tie(trainer.model, trainer.adam));
    release_cached_memory();
    const auto cap = static_cast<rlim_t>(mapped_bytes() + 256 * kMebibyte);
    const rlimit limit{cap, cap};
    const Tensor huge = broadcast_to(trainer.batch[0], {3'000'000, 4});
    const auto hoard = [] {
      std::vector<Tensor> kept;
      while (kept.size() < 1000) {
        kept.push_back(arange(kMebibyte));
      }
    };
    const bool fails = setrlimit(RLIMIT_AS, &limit) == 0 && runs_out_of_memory(hoard) &&
                       runs_out_of_memory([&] { return trainer.step(huge); }) &&
                       runs_out_of_memory([&] { return step(huge); });
    const bool is_unchanged = tree::reduce(
        [](bool same, const Tensor& a, const Tensor& b) { return same && all(a == b); }, true,
        before, state(std::tie(trainer.model, trainer.adam)));
    for (int i = 0; i < 100; ++i) {
      static_cast<void>(step(trainer.batch));
    }
    // The blocks that the pool has kept must make way for one of another size.
    return fails && is_unchanged && step(trainer.batch) < first / 2 &&
           arange(20 * kMebibyte)[-1].item<std::int64_t>() == 20 * kMebibyte - 1;
  };
  CHECK(succeeds_in_child(recovers));
}

TEST_CASE("memory is flat over 100,000 training steps") {
  if (!detail::caches_blocks()) {
    WARN("a sanitizer's allocator keeps its own accounts");
    return;
  }
  const Trainer trainer;
  const auto jitted = jit([&](const Tensor& x) { return trainer.step(x); });
  const bool with_jit = GENERATE(false, true);
  const auto bytes_after = [&](int steps) {
    for (int i = 0; i < steps; ++i) {
      static_cast<void>(with_jit ? jitted(trainer.batch) : trainer.step(trainer.batch));
    }
    return allocated_bytes();
  };
  const std::int64_t warm = bytes_after(1000);
  REQUIRE(jitted.cache_size() == (with_jit ? 1 : 0));
  CHECK(warm > 0);
  CHECK(bytes_after(100'000) - warm < 10'000);
}

TEST_CASE("ops reach every element of a tensor of more than 2^31", "[.][long]") {
  constexpr std::int64_t kSide = 46'349;
  constexpr std::int64_t kSize = kSide * kSide;
  static_assert(kSize > (std::int64_t{1} << 31) + kSide);
  const auto value = [](const Tensor& t) { return t.item<std::int64_t>(); };

  const Tensor x = ones({kSize}, uint8).at(-2).set(7);
  CHECK(value(sum(x)) == kSize + 6);
  CHECK(value(argmax(x)) == kSize - 2);
  CHECK(value(take(x, full({}, kSize - 2))) == 7);
  CHECK(value(x.at(full({1}, kSize - 1)).add(2)[-1]) == 3);
  CHECK(value(nonzero(x > 1).at(0)) == kSize - 2);
  CHECK(value(sum(x * x + 1)) == 2 * kSize + 48);
  CHECK(value(contiguous(flip(x))[1]) == 7);
  CHECK(value(concat({x, x[slice(0, 3)]})[-5]) == 7);
  CHECK(value(max(x.astype(bfloat16) * 2)) == 14);

  const Tensor square = reshape(x, {kSide, kSide});
  CHECK(value(sum(square, 0)[-2]) == kSide + 6);
  CHECK(value(sum(square, 1)[-1]) == kSide + 6);
  CHECK(value(contiguous(transpose(square))(-2, -1)) == 7);
  CHECK(value((square + square[-1])(-1, -2)) == 14);
  CHECK(value(matmul(square, ones({kSide}, uint8))[-1]) == (kSide + 6) % 256);
  const auto fused = jit([](const Tensor& t) { return max(t * 2 + t); });
  CHECK(value(fused(square)) == 21);
  release_cached_memory();
}

}  // namespace
}  // namespace tendril::testing
