// Samplers draw from their distributions in every dtype, tails included. A statistical margin is at
// least five standard errors.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <utility>
#include <vector>

#include <tendril/nn.hpp>

#include "support/catch.hpp"

namespace tendril::testing {
namespace {

Tensor key() { return random::key(1); }

double average(const Tensor& x) { return mean(x.astype(float64)).item<double>(); }

void check_share(const Tensor& happened, double probability) {
  const double error =
      std::sqrt(probability * (1 - probability) / static_cast<double>(happened.size()));
  INFO("the share is " << average(happened) << ", and should be " << probability);
  CHECK(std::abs(average(happened) - probability) <= 5 * error);
}

long double above(long double x) { return std::erfc(x / std::numbers::sqrt2_v<long double>) / 2; }

TEST_CASE("half-precision normal samples have tails") {
  const Tensor x = random::normal(key(), {400'000}, GENERATE(float16, bfloat16));
  // Rounding moves the edge by half a step.
  check_share(x > 3.5, static_cast<double>(above(3.5 + finfo(x).eps)));
  check_share(x < -3.5, static_cast<double>(above(3.5 + finfo(x).eps)));
}

TEST_CASE("uniform gives each number of a narrow interval its share, and never the upper bound") {
  const DType dtype = GENERATE(float16, bfloat16, float32, float64);
  const double low = 1 / finfo(dtype).eps;
  const Tensor x = random::uniform(key(), {40'000}, low, low + 4, dtype);
  for (int step = 0; step <= 4; ++step) {
    check_share(x == low + step, step < 4 ? 0.25 : 0);
  }
  CHECK(all(random::uniform(key(), {9}, 3, 3, dtype) == 3));
  CHECK(all(random::uniform(key(), {9}, 3, 2, dtype) == 3));
}

TEST_CASE(
    "half-precision uniform samples keep to bounds that the dtype lacks, and reach its small "
    "numbers") {
  const DType dtype = GENERATE(float16, bfloat16);
  for (const Tensor& x : {random::uniform(key(), {50'000}, 0.1, 0.3, dtype),
                          nn::init::uniform(0.1, 0.3)(key(), {50'000}, dtype)}) {
    CHECK(all((x.astype(float64) >= 0.1) & (x.astype(float64) < 0.3)));
  }
  check_share(random::uniform(key(), {400'000}, 0, 1000, dtype) < 0.25, 0.00025);
  const Tensor cut = nn::init::truncated_normal(0.1)(key(), {50'000}, dtype);
  CHECK(all(abs(cut.astype(float64)) <= 0.2));
}

TEST_CASE("uniform spans a range that is wider than the dtype's largest number") {
  const DType dtype = GENERATE(float16, bfloat16, float32, float64);
  const double bound = 0.75 * finfo(dtype).max;
  const auto draw = [&](const Tensor& high) {
    return random::uniform(key(), {10'000}, -high, high, dtype);
  };
  for (const Tensor& x : {draw(tensor(bound, dtype)), jit(draw)(tensor(bound, dtype))}) {
    CHECK(all(isfinite(x)));
    check_share(x > bound / 2, 0.25);
  }
  check_throws<Error>([] { return random::uniform(key(), {2}, 0, 1e5, float16); },
                      {"random::uniform", "wider dtype"});
}

TEST_CASE("truncated_normal inverts the distribution function far in either tail") {
  const DType dtype = GENERATE(float32, float64);
  const auto [low, high] = GENERATE(std::pair(2.125, HUGE_VAL), std::pair(4.125, HUGE_VAL),
                                    std::pair(6.0, 8.0), std::pair(30.0, 30.0625));
  const bool mirrored = GENERATE(false, true);
  const auto draw = [&](const Tensor& from, const Tensor& to) {
    return mirrored ? -random::truncated_normal(key(), -to, -from, {2000}, dtype)
                    : random::truncated_normal(key(), from, to, {2000}, dtype);
  };
  const Tensor x = draw(tensor(low, dtype), tensor(high, dtype));
  CHECK(all(x == jit(draw)(tensor(low, dtype), tensor(high, dtype))));
  const std::vector samples = x.to_vector<double>();
  const std::vector units = random::uniform(key(), {2000}, dtype).to_vector<double>();
  long double worst = 0;
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const long double share = (above(low) - above(samples[i])) / (above(low) - above(high));
    worst = std::max(worst, std::abs(share - (mirrored ? 1 - units[i] : units[i])));
  }
  // One step of a sample is about eps low^2 of the probability.
  CHECK(worst < 4 * finfo(dtype).eps * low * low);
}

TEST_CASE("truncated_normal serves near and far bounds in one call, with their derivatives") {
  const Tensor low = tensor({-1.0, 6.0, -50.0, 1e6}, float64);
  const Tensor high = tensor({1.0, HUGE_VAL, -49.0, 2e6}, float64);
  const Tensor x = random::truncated_normal(key(), low, high, {20'000, 4}, float64);
  // Far out, the mean lies 1 / a - 2 / a^3 beyond the bound a.
  CHECK(allclose(mean(x, 0), tensor({0.0, 6.1585, -49.0204, 1e6 + 1e-6}, float64), 0, 0.02));
  CHECK(std::abs(average(x(slice(), 3) - 1e6) / 1e-6 - 1) < 0.04);
  const auto draw = [](const Tensor& from) {
    return random::truncated_normal(key(), from, from + 1, {5, 3}, float64);
  };
  CHECK_NOTHROW(check_grads(draw, tensor({-9.0, 0.0, 7.0}, float64), 2));
}

TEST_CASE("half-precision truncated_normal neither jumps to a bound nor sticks to one") {
  const DType dtype = GENERATE(float16, bfloat16);
  CHECK(all(abs(random::truncated_normal(key(), -100, 100, {100'000}, dtype)) < 7));
  const Tensor far = random::truncated_normal(key(), 3, 8, {100'000}, dtype);
  check_share(far > 4, static_cast<double>(above(4 + 2 * finfo(dtype).eps) / above(3)));
}

TEST_CASE("truncated_normal refuses bounds that enclose no number") {
  check_throws<Error>([] { return random::truncated_normal(key(), 300, 301, {}, bfloat16); },
                      {"random::truncated_normal", "wider dtype"});
  const auto draw = [](const Tensor& low) { return random::truncated_normal(key(), low, 1); };
  check_throws<Error>([&] { return draw(tensor(2.F)); }, {"order"});
  check_throws<Error>([&] { return jit(draw)(tensor(2.F)); }, {"order"});
}

TEST_CASE("bernoulli gives rare events their probability") {
  for (const DType dtype : {float16, bfloat16}) {
    const Tensor p = tensor(0x1p-12, dtype);
    check_share(random::bernoulli(key(), p, {400'000}), 0x1p-12);
  }
  // This key's float32 uniform numbers include 0.
  const Tensor unlucky = random::key(4);
  REQUIRE(any(random::uniform(unlucky, {1 << 20}) == 0));
  CHECK_FALSE(any(random::bernoulli(unlucky, 1e-14, {1 << 20})));
  CHECK_FALSE(any(random::bernoulli(unlucky, tensor(1e-14F), {1 << 20})));
  CHECK(all(random::bernoulli(key(), 1, {1000})));
}

TEST_CASE("categorical is fair among many classes, and among large logits") {
  const DType dtype = GENERATE(float16, bfloat16, float32);
  const int others = GENERATE(1000, 3000);
  const Tensor logits = zeros({others + 1}, dtype).at(0).set(7);
  check_share(random::categorical(key(), logits, -1, {1000}) == 0,
              std::exp(7) / (std::exp(7) + others));
  check_share(random::categorical(key(), full({4}, -finfo(dtype).max / 2, dtype), -1, {4000}) == 0,
              0.25);
}

TEST_CASE("randint is fair over a range that does not divide the word's") {
  check_share(random::randint(key(), {100'000}, 0, 3 << 29, int32) < (1 << 30), 2.0 / 3);
  check_share(random::randint(key(), {100'000}, 0, 3U << 30, uint32) < (1 << 30), 1.0 / 3);
  const auto draw = [](const Tensor& high) { return random::randint(key(), {100'000}, 0, high); };
  const Tensor high = tensor(std::int64_t{3} << 61);
  for (const Tensor& x : {draw(high), jit(draw)(high)}) {
    CHECK(all((x >= 0) & (x < high)));
    check_share(x < (std::int64_t{1} << 62), 2.0 / 3);
    check_share(x % 3 == 0, 1.0 / 3);
  }
}

}  // namespace
}  // namespace tendril::testing
