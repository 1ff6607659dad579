// The expected values are those of JAX 0.9.2, with jax_threefry_partitionable and jax_enable_x64.

#include <tendril/core.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"
#include "support/instruction_sets.hpp"

namespace tendril::testing {
namespace {

using Words = std::vector<std::uint64_t>;

Words words(const Tensor& x) { return x.to_vector<std::uint64_t>(); }

/// Enough elements to be shared among threads.
constexpr int kMany = 100'003;

}  // namespace

TEST_CASE("keys, split and fold_in are JAX's") {
  CHECK(words(random::key(0)) == Words{0, 0});
  CHECK(words(random::key(-1)) == Words{4294967295, 4294967295});
  CHECK(words(random::key((std::int64_t{1} << 40) + 7)) == Words{256, 7});
  for_each_instruction_set([] {
    const Tensor key = random::key(42);
    CHECK(words(random::split(key, 3)) ==
          Words{1832780943, 270669613, 64467757, 2916123636, 2465931498, 255383827});
    CHECK(words(random::split<2>(key)[1]) == Words{64467757, 2916123636});
    CHECK(words(random::fold_in(key, 7)) == Words{2547012911, 1371500959});
    CHECK(words(random::fold_in(key, tensor(7, int8))) == Words{2547012911, 1371500959});
    CHECK(words(random::fold_in(key, UINT32_MAX)) == Words{2398536845, 3890976714});
    CHECK(words(random::fold_in(key, -1)) == Words{2398536845, 3890976714});
  });
}

TEST_CASE("random bits are JAX's in every width") {
  for_each_instruction_set([] {
    const auto bits = [](DType dtype) {
      return words(random::bits(random::key(42), {2, 2}, dtype));
    };
    CHECK(bits(uint8) == Words{162, 217, 249, 215});
    CHECK(bits(uint16) == Words{5026, 12505, 63993, 49623});
    CHECK(bits(uint32) == Words{2098992034, 2919706841, 2646866425, 2409546199});
    CHECK(bits(uint64) == Words{7871734211187709741U, 276886910877598708U, 10591095138341673235U,
                                13462782411356743825U});
  });
}

TEST_CASE("uniform is JAX's bit for bit") {
  const auto check = [](DType dtype, const std::vector<double>& first_four_and_last) {
    const Tensor drawn = random::uniform(random::key(42), {kMany}, dtype);
    CHECK(drawn.dtype() == dtype);
    expect_values(drawn[tensor({0, 1, 2, 3, -1})], {5}, first_four_and_last, 0);
  };
  for_each_instruction_set([&] {
    check(float16, {0x1.38p-4, 0x1.86p-3, 0x1.f38p-1, 0x1.838p-1, 0x1.588p-1});
    check(bfloat16, {0x1.44p-1, 0x1.bp-1, 0x1.fp-1, 0x1.acp-1, 0x1.68p-2});
    check(float32, {0x1.f47048p-2, 0x1.5c0e6p-1, 0x1.3b87fp-1, 0x1.1f3d8p-1, 0x1.7bdf58p-1});
    check(float64, {0x1.b4f8123c40884p-2, 0x1.ebd996d6e84p-7, 0x1.25f641d41e71ap-1,
                    0x1.75aad28c6a974p-1, 0x1.70ae13840b714p-1});
  });
}

TEST_CASE("normal is within 1e-4 of JAX's, out to its extremes") {
  const auto check = [](DType dtype, const std::vector<double>& first_four_and_extremes) {
    const Tensor drawn = random::normal(random::key(42), {kMany}, dtype);
    CHECK(drawn.dtype() == dtype);
    // The tolerance is relative, and no value is above 5.
    expect_values(concat({drawn[slice(0, 4)], min(drawn), max(drawn)}, none), {6},
                  first_four_and_extremes, 2e-5);
  };
  for_each_instruction_set([&] {
    check(float32, {-0.0283046, 0.4671319, 0.295703, 0.1535459, -4.480392, 4.38012});
    check(float64, {-0.1847117, -2.1698246, 0.1869356, 0.6122654, -4.480112, 4.239669});
  });
}

TEST_CASE("half-precision normal samples are JAX's but for its coarse steps") {
  const Tensor key = random::key(42);
  expect_values(random::normal(key, {4}, float16), {4},
                {-1.4296875, -0.8754883, 1.9746094, 0.6967773}, 0.01);
  expect_values(random::normal(key, {4}, bfloat16), {4}, {0.34375, 1.015625, 1.890625, 0.984375},
                0.05);
}

TEST_CASE("permutations are JAX's, also where they take two rounds") {
  const Tensor key = random::key(42);
  expect_values(random::permutation(key, 10), {10}, {7, 4, 2, 5, 3, 6, 8, 9, 0, 1});
  expect_values(random::permutation(key, 5000)[slice(0, 5)], {5}, {3825, 3150, 2972, 2921, 1203});
  expect_values(random::permutation(key, reshape(arange(8), {2, 4}), 1), {2, 4},
                {2, 3, 0, 1, 6, 7, 4, 5});
  expect_values(random::permutation(key, 0), {0}, {});
}

}  // namespace tendril::testing
