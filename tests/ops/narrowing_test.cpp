// Numbers and values that a dtype would round or wrap.

#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>

#include <tendril/tendril.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"
#include "support/same_bits.hpp"

namespace tendril::testing {
namespace {

using T = const Tensor&;

constexpr double kInf = std::numeric_limits<double>::infinity();

}  // namespace

TEST_CASE("a number beside a half tensor is not rounded to half first") {
  const Tensor x = tensor({0.125, 0.0}, float16);
  expect_values(x * 65536, {2}, {8192, 0}, 0);
  expect_values(x * -1e9, {2}, {-kInf, 0}, 0);
  expect_values(tensor({1024}, float16) * 0x1p-30, {1}, {0x1p-20}, 0);
  expect_values(1e5 / tensor({100}, float16), {1}, {1000}, 0);
  expect_values(tensor({256}, bfloat16) - 257, {1}, {-1}, 0);
  expect_values(tensor({256}, bfloat16) < 256.5, {1}, {1}, 0);
  expect_values(tensor({256}, bfloat16) == 257, {1}, {0}, 0);
  expect_values(x >= 1e-10, {2}, {1, 0}, 0);
  expect_values(pow(tensor({-1}, bfloat16), 257), {1}, {-1}, 0);
  expect_values(searchsorted(tensor({256, 258}, bfloat16), 256.5), {}, {1}, 0);
  CHECK(!allclose(tensor(kInf, float16), 1e5));
  CHECK(allclose(tensor(65504, float16), 7e4, 0.1, 0));
  expect_values(grad([](T y) { return sum(y * 0x1p17 * 0x1p-10); })(x), {2}, {128, 128}, 0);
}

TEST_CASE("a half tensor and a number give the rounded float32 result, however they run") {
  for (const DType dtype : {float16, bfloat16}) {
    for (const int size : {3, 70'001}) {
      const Tensor x = linspace(0.5, 9, size, dtype);
      for (const auto op : {add, subtract, multiply, divide, remainder, pow, maximum, less}) {
        const auto both = [op](T y) { return stack({op(y, 1.1), op(1.1, y)}); };
        const Tensor expected = both(x.astype(float32)).astype(op(x, x).dtype());
        expect_same_bits(both(x), expected);
        expect_same_bits(jit(both)(x), expected);
        expect_same_bits(op(x * 1, 1.1), expected[0]);
        expect_same_bits(op(flip(x), 1.1), flip(expected[0]));
      }
    }
  }
}

TEST_CASE("at() does not round a number to half before it adds or multiplies") {
  const Tensor x = tensor({0.125, -65504}, float16);
  expect_values(x.at(0).multiply(65536), {2}, {8192, -65504}, 0);
  expect_values(x.at(tensor(1)).add(65536), {2}, {0.125, 32}, 0);
  expect_values(tensor({-512}, bfloat16).at(tensor({0, 0})).add(257), {1}, {2}, 0);
}

TEST_CASE("at() promotes a floating tensor") {
  const Tensor x = tensor({1.F, 2.F});
  expect_values(x.at(0).set(tensor(1e300)), {2}, {1e300, 2}, 0);
  expect_values(x.at(tensor({1, 1})).add(tensor(0.1)), {2}, {1, 2.2}, 1e-15);
  expect_values(zeros({1}, float16).at(0).max(tensor(1e6F)), {1}, {1e6}, 0);
  CHECK(x.at(0).set(tensor(1, float16)).dtype() == float32);
  CHECK(x.at(0).set(0.1).dtype() == float32);
}

TEST_CASE("at() keeps an integer dtype, and refuses a value that does not fit") {
  const Tensor x = tensor({1, 2}, int8);
  const auto set = [](T whole, T value) { return whole.at(0).set(value); };
  for (const auto& write : std::array<std::function<Tensor(T, T)>, 2>{set, jit(set)}) {
    expect_same_bits(write(x, tensor(-7)), tensor({-7, 2}, int8));
    check_throws<ValueError>([&] { return write(x, tensor(300)); }, {"at", "300", "int8"});
  }
  check_throws<ValueError>([&] { return vmap([&](T v) { return set(x, v); })(tensor({1, 300})); },
                           {"300"});
  check_throws<ValueError>([&] { return x.at(0).max(tensor(300)); }, {"300"});
  expect_same_bits(x.at(0).min(tensor(300)), x);
}

TEST_CASE("a fraction is refused as the filling of integers") {
  check_throws<ValueError>([] { return full_like(arange(2), 0.5); }, {"full_like", "0.5"});
  check_throws<ValueError>([] { return pad(arange(2), 1, {.value = 0.5}); }, {"pad", "0.5"});
  check_throws<ValueError>([] { return onehot_like(arange(2), tensor(0), 0.5); }, {"0.5"});
  expect_values(full_like(arange(2), 3.0), {2}, {3, 3});
}

TEST_CASE("reading refuses a value that the integer type cannot hold") {
  const Tensor large = tensor({std::int64_t{1}, std::int64_t{3'000'000'000}});
  check_throws<ValueError>([&] { return large[1].item<int>(); }, {"item", "int32"});
  check_throws<ValueError>([&] { return large.to_vector<int>(); }, {"to_vector", "int32"});
  std::array<int, 2> kept{7, 7};
  check_throws<ValueError>([&] { large.copy_to(kept); }, {"copy_to"});
  CHECK(kept == std::array{7, 7});
  check_throws<ValueError>([] { return tensor(-1).item<std::size_t>(); }, {"-1"});
  check_throws<ValueError>([] { return tensor({1.0, std::nan("")}).to_vector<int>(); }, {"nan"});
  CHECK(tensor(-2.7).item<int>() == -2);
  CHECK(large[1].item<unsigned>() == 3'000'000'000U);
}

TEST_CASE("a negative power of an integer is a fraction, or an error") {
  expect_values(pow(tensor({2, 4}), -1), {2}, {0.5, 0.25});
  check_throws<ValueError>([] { return pow(2, tensor({1, -1})); }, {"pow", "floating"});
  check_throws<ValueError>([] { return jit(pow)(tensor(2), tensor(-1)); }, {"pow", "floating"});
  expect_values(pow(-1, tensor({-3, -2, 5})), {3}, {-1, 1, -1});
}

TEST_CASE("arange leaves out a stop that it misses only by rounding") {
  CHECK(arange(0, 1, 0.01F).size() == 100);
  CHECK(arange(1, 1.3, 0.1, float64).size() == 3);
  CHECK(arange(0, -0.9, -0.3, float64).size() == 3);
  CHECK(arange(0, 1.001, 0.01).size() == 101);
  CHECK(arange(0.0, 1000.0, bfloat16).size() == 1000);
}

TEST_CASE("linspace spans infinite and huge ranges") {
  expect_values(linspace(kInf, kInf, 3), {3}, {kInf, kInf, kInf});
  expect_values(linspace(-kInf, 0, 3), {3}, {-kInf, -kInf, 0});
  expect_values(linspace(0, kInf, 2, {.endpoint = false}), {2}, {0, kInf});
  expect_values(linspace(-1e308, 1e308, 3, float64), {3}, {-1e308, 0, 1e308});
}

}  // namespace tendril::testing
