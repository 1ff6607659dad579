// The answers that Tendril promises at the edges: of dtypes, of arithmetic and of derivatives.

#include <cmath>
#include <functional>
#include <limits>
#include <numbers>

#include <tendril/tendril.hpp>

#include "support/catch.hpp"
#include "support/deferred_device.hpp"
#include "support/expect.hpp"
#include "support/instruction_sets.hpp"

namespace tendril::testing {
namespace {

using T = const Tensor&;
using Values = std::vector<double>;
using Function = std::function<Tensor(T)>;

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr std::array kFloating{float16, bfloat16, float32, float64};
constexpr std::array kIntegers{int8, int16, int32, int64, uint8, uint16, uint32, uint64};

void expect_exact(T actual, const Values& expected) {
  expect_values(reshape(actual, {actual.size()}), {expected.size()}, expected, 0);
}

void for_each_dtype(std::span<const DType> dtypes, const std::function<void(DType)>& check) {
  for_each_instruction_set([&] {
    for (const DType dtype : dtypes) {
      INFO(dtype);
      check(dtype);
    }
  });
}

/// Each row is one value 67 times, which puts it in the vector body and in the tail.
Tensor spread(const Values& values, DType dtype) {
  return contiguous(broadcast_to(tensor(values, {-1, 1}, dtype), {values.size(), 67}));
}

/// Tells the two zeros apart.
void expect_rows(T actual, const Values& expected) {
  const Values found = actual.to_vector<double>();
  REQUIRE(found.size() == 67 * expected.size());
  for (std::size_t i = 0; i < found.size(); ++i) {
    const double wanted = expected[i / 67];
    if (std::isnan(wanted) ? !std::isnan(found[i])
                           : found[i] != wanted || std::signbit(found[i]) != std::signbit(wanted)) {
      FAIL("row " << i / 67 << " has " << found[i] << ", not " << wanted);
    }
  }
}

Tensor reverse_gradient(const Function& f, T x) {
  return grad(Function([&](T at) { return sum(f(at)); }))(x);
}

/// Checks the gradient of the sum of `f` in both modes and in every floating dtype.
void expect_gradient(const Function& f, const Values& at, const Values& expected) {
  for_each_dtype(kFloating, [&](DType dtype) {
    const Tensor x = tensor(at, dtype);
    expect_exact(reverse_gradient(f, x), expected);
    expect_exact(jacfwd(Function([&](T y) { return sum(f(y)); }))(x), expected);
  });
}

}  // namespace

TEST_CASE("constructors without data give float32, and counts and indices int64") {
  for (T x : {zeros({2}), ones({2}), full({2}, 7.0), eye(2), arange(0.0, 1.0), linspace(0, 1, 2)}) {
    CHECK(x.dtype() == float32);
  }
  const Tensor small = tensor({1, 0}, int8);
  for (T x :
       {arange(3), argmax(small), argsort(small), nonzero(small)[0], sum(small), sum(small > 0)}) {
    CHECK(x.dtype() == int64);
  }
}

TEST_CASE("ranges have NumPy's elements") {
  expect_exact(arange(5, -2, -3), {5, 2, -1});
  expect_exact(arange(3, 3), {});
  expect_exact(arange(0, 1, 0.25), {0, 0.25, 0.5, 0.75});
  expect_exact(arange(253, 256, uint8), {253, 254, 255});
  CHECK(arange(UINT64_MAX - 2, UINT64_MAX, uint64)[1].item<std::uint64_t>() == UINT64_MAX - 1);
  expect_exact(linspace(1, 2, 1), {1});
  CHECK(linspace(0.1, 0.7, 38, float64)[-1].item<double>() == 0.7);
  expect_exact(linspace(-1, 1, 4, int32), {-1, -1, 0, 1});
  expect_exact(linspace(-0.5, 1, 1, int32), {-1});
}

TEST_CASE("numbers are weak") {
  const Tensor half = ones({2}, float16);
  const Tensor whole = tensor({1, 2});
  CHECK((half * 0.5).dtype() == float16);
  CHECK((whole * 0.5).dtype() == float32);
  CHECK((whole / whole).dtype() == float32);
  CHECK((whole + std::int64_t{1}).dtype() == int32);
  CHECK(where(whole > 1, half, 0.0).dtype() == float16);
  CHECK(clip(half, 0.0, 1).dtype() == float16);
  CHECK(clip(0.5, half, 2).dtype() == float16);
  CHECK(clip(1, none, whole).dtype() == int32);
  expect_exact(clip(0.1, 0, tensor(1.0)), {0.1});
  expect_exact(clip(300, tensor(0.f), 7), {7});
  expect_exact(clip(0.5, none, ones({}).to(deferred_device())), {0.5});
  expect_exact(tensor(1.0) * 0.1, {0.1});
}

TEST_CASE("numbers and integers are close or not at their full precision") {
  CHECK(allclose(1.0, 1 + 1e-9));
  CHECK(allclose(tensor(0.1, float16), 0.1));
  CHECK_FALSE(allclose(tensor(16'777'217), 16'777'216.0, 0, 0));
  CHECK_FALSE(allclose(1.0, 1 + 1e-9, 1e-12, 0));
  expect_exact(isclose(tensor({kInf, kInf, kNan, 1.0}), tensor({kInf, -kInf, kNan, kInf})),
               {1, 0, 0, 0});
  CHECK(allclose(tensor(kNan), kNan, {.equal_nan = true}));
}

TEST_CASE("tensors promote by dtype alone") {
  const std::vector<std::array<DType, 3>> cases{
      {int32, float32, float32},   {float16, bfloat16, float32}, {int64, float16, float16},
      {float32, float64, float64}, {uint8, int8, int16},         {uint32, int16, int64},
      {uint8, uint32, uint32},     {bool_, uint8, uint8},        {uint64, int8, float64}};
  for (const auto [first, second, promoted] : cases) {
    INFO(first << " and " << second);
    const Tensor a = ones({1}, first);
    const Tensor b = ones({1}, second);
    for (T x : {a + b[0], b * a[0], where(true, a, b), concat({a, b}), matmul(a, b)}) {
      CHECK(x.dtype() == promoted);
    }
  }
}

TEST_CASE("a number outside an integer dtype's range compares by its true value") {
  const Tensor x = tensor({0, 200}, uint8);
  for (T never : {x > 300, x >= 256, x == 456, x < -1, x <= -0.5, 300 <= x, x == kNan, x > kInf}) {
    expect_exact(never, {0, 0});
  }
  for (T always : {x < 300, x != 456, x > -1, x >= -56, -0.5 < x, x != kNan, x < 255.5}) {
    expect_exact(always, {1, 1});
  }
  expect_exact(tensor({16'777'217}) > 16'777'216.0, {1});
  expect_exact(tensor({-1, 5}) < tensor({UINT64_MAX, std::uint64_t{5}}), {1, 0});
  expect_exact(tensor({INT64_MAX}) == tensor({std::uint64_t{1} << 63}), {0});
  expect_exact(clip(x, -5, 300), {0, 200});
  CHECK_THROWS_AS(x + 300, ValueError);
  CHECK_THROWS_AS(x * -1, ValueError);
}

TEST_CASE("NaN, infinities and signed zeros behave as in C") {
  for_each_dtype(kFloating, [](DType dtype) {
    const Tensor x = spread({-0.0, kInf, -kInf, kNan}, dtype);
    expect_rows(-x, {0.0, -kInf, kInf, kNan});
    expect_rows(1 / x, {-kInf, 0.0, -0.0, kNan});
    expect_rows(exp(x), {1, kInf, 0, kNan});
    expect_rows(log(x), {-kInf, kInf, kNan, kNan});
    expect_rows(sqrt(x), {-0.0, kInf, kNan, kNan});
    expect_rows(sin(x), {-0.0, kNan, kNan, kNan});
    expect_rows(tanh(x), {-0.0, 1, -1, kNan});
    expect_rows(sigmoid(x), {0.5, 1, 0, kNan});
    expect_rows(pow(x, 0), {1, 1, 1, 1});
    expect_rows(pow(0, spread({0, -1, 1}, dtype)), {1, kInf, 0});
    expect_rows(round(spread({-0.5, 1.5, 2.5}, dtype)), {-0.0, 2, 2});
  });
}

TEST_CASE("float32 exp reaches the top of its range and the subnormals") {
  for_each_instruction_set([] {
    const Tensor ratios =
        exp(spread({88.5, -88.5}, float32)) / spread({2.72309e38, 3.6723e-39}, float64);
    CHECK(max(abs(ratios - 1)).item<double>() < 1e-5);
  });
}

TEST_CASE("a result depends neither on its position nor on the run") {
  for_each_dtype(kFloating, [](DType dtype) {
    const Tensor x = (random::normal(random::key(1), {131}) * 30).astype(dtype);
    for (const auto op : {exp, sin, cos, tanh, sigmoid}) {
      const Tensor together = op(x);
      CHECK(tree::equal(flip(op(contiguous(flip(x)))), together));
      CHECK(tree::equal(op(x[70]), together[70]));
    }
  });
  const Tensor large = random::normal(random::key(2), {500'000});
  CHECK(tree::equal(sum(large), sum(large * 1)));
}

TEST_CASE("extremes propagate NaN, and it sorts last") {
  for_each_dtype(kFloating, [](DType dtype) {
    const Tensor x = spread({kNan, 1}, dtype);
    const Tensor y = spread({1, kNan}, dtype);
    for (T result : {maximum(x, y), minimum(x, y), clip(x, y, 2), clip(x, 0, y)}) {
      expect_rows(result, {kNan, kNan});
    }
    for (const int position : {0, 20, 66}) {
      const Tensor line = arange(67, dtype).at(tensor({position, 66})).set(kNan);
      expect_exact(stack({max(line), min(line)}), {kNan, kNan});
      expect_exact(stack({argmax(line), argmin(line)}), Values(2, position));
    }
    const Tensor mixed = tensor({kNan, 0.0, kInf, -0.0, -kNan, -1.0}, dtype);
    expect_exact(argsort(mixed), {5, 1, 3, 2, 0, 4});
    expect_exact(sort(mixed), {-1, 0, 0, kInf, kNan, kNan});
  });
}

TEST_CASE("sorts are stable, and exact for the widest integers") {
  const Tensor evens_then_odds = concat({arange(0, 100, 2), arange(1, 100, 2)});
  expect_close(argsort(arange(100) % 2), evens_then_odds);
  expect_exact(argsort(tensor({UINT64_MAX, UINT64_MAX - 1, std::uint64_t{1}})), {2, 1, 0});
  expect_exact(argsort(tensor({INT64_MAX, INT64_MAX - 1, INT64_MIN})), {2, 1, 0});
}

TEST_CASE("ops on rows take an axis far from the last") {
  const int axis = GENERATE(0, 1, -3);
  const Tensor x = reshape(sin(arange(120, float32)), {3, 4, 5, 2});
  expect_close(softmax(x, axis), exp(x) / expand_dims(sum(exp(x), axis), axis));
  const Tensor rows = swapaxes(x, axis, -1);
  expect_close(argsort(x, axis), swapaxes(argsort(rows), axis, -1));
  expect_close(topk(x, 2, axis).indices, swapaxes(topk(rows, 2).indices, axis, -1));
}

TEST_CASE("long sums keep their precision along any axis") {
  const Tensor rows = full({1'000'000, 2}, 100.0);
  for_each_instruction_set([&] {
    expect_exact(mean(rows, 0), {100, 100});
    expect_exact(mean(transpose(rows), 1), {100, 100});
    expect_exact(mean(rows), {100});
    expect_exact(sum(ones({5000}, bfloat16)), {4992});
    expect_exact(sum(ones({5000, 2}, float16), 0), {5000, 5000});
    expect_exact(matmul(ones({5000}, bfloat16), ones({5000}, bfloat16)), {4992});
    expect_exact(mean(full({5000}, 100, float16)), {100});
  });
}

TEST_CASE("mean and variance survive a large offset") {
  expect_exact(var(tensor({0.f, 1.f, 2.f, 3.f}) + 40000), {1.25});
  expect_exact(tendril::std(tensor({40000, 40064}, float16)), {32});
  const Tensor counts = tensor({0, 1, 2, 3}) + 1'000'000'000;
  expect_close(var(counts), tensor(1.25f));
  expect_close(mean(tensor({1'000'000'001, -1'000'000'000})), tensor(0.5f));
}

TEST_CASE("integers wrap and never trap") {
  for_each_dtype(kIntegers, [](DType dtype) {
    const std::int64_t bits = 8 * itemsize(dtype);
    const Tensor top = ones({67}, dtype) << (bits - 1);
    const Tensor all_ones = ~zeros({67}, dtype);
    for (T zero : {top + top, top * 2, square(top), all_ones + 1, floor_divide(top, 0), top % 0,
                   all_ones << bits, all_ones << 100, (top - 1) >> bits}) {
      CHECK_FALSE(any(zero));
    }
    CHECK(tree::equal(-top, top));
    CHECK(tree::equal(abs(top), top));
    expect_rows(all_ones >> bits, {is_signed_integer(dtype) ? -1.0 : 0.0});
    if (is_signed_integer(dtype)) {
      CHECK(tree::equal(floor_divide(top, -1), top));
      CHECK_FALSE(any(top % -1));
    }
  });
}

TEST_CASE("floor_divide and remainder round as Python does") {
  for_each_dtype(std::array{int8, int64, float16, float64}, [](DType dtype) {
    const Tensor x = spread({7, -7, 7, -7}, dtype);
    const Tensor y = spread({2, 2, -2, -2}, dtype);
    expect_rows(floor_divide(x, y), {3, -4, -4, 3});
    expect_rows(x % y, {1, 1, -1, -1});
  });
}

TEST_CASE("empty tensors have the identities of their ops") {
  expect_values(matmul(ones({2, 0}), ones({0, 3})), {2, 3}, Values(6, 0));
  const Tensor empty = ones({0});
  expect_exact(stack({sum(empty), prod(empty), mean(empty), var(empty), logsumexp(empty)}),
               {0, 1, kNan, kNan, -kInf});
  expect_exact(stack({all(empty), any(empty)}), {1, 0});
  CHECK_THROWS_AS(max(empty), ShapeError);
}

TEST_CASE("an empty tensor costs nothing, however long its other axes") {
  constexpr std::int64_t kLong = std::int64_t{1} << 50;
  const Tensor x = zeros({kLong, 0});
  for (T same : {x + x, exp(x), x.astype(int8), flip(x), contiguous(x), softmax(x),
                 log_softmax(x, 0), argsort(x), sort(x), sort(x, 0), concat({x, x}, 1),
                 x.at(slice(1, none)).add(1), x.at(tensor({0})).set(1), matmul(x, zeros({0, 0})),
                 eye(kLong, 0), x.to(deferred_device())}) {
    CHECK(same.shape() == x.shape());
  }
  for (T nothing :
       {sum(x, 0), max(x, 0), argmax(x, 0), logsumexp(x, 0), var(x, 0), x[-1], x[x > 0]}) {
    CHECK(nothing.shape() == Shape{0});
  }
  expect_exact(sum(x), {0});
  CHECK(matmul(transpose(x), x).size() == 0);
}

TEST_CASE("softmax and its relatives neither overflow nor mind a masked entry") {
  for (const Device device : {cpu, deferred_device()}) {
    const Tensor x = tensor({1000.0, -kInf, 1000.0}, float32).to(device);
    expect_values(softmax(x), {3}, {0.5, 0, 0.5});
    expect_values(log_softmax(x), {3}, {-std::numbers::ln2, -kInf, -std::numbers::ln2});
    expect_values(logsumexp(x), {}, {1000 + std::numbers::ln2});
    expect_exact(logsumexp(tensor({{-kInf, -kInf}, {kInf, 1.0}, {kNan, 1.0}}).to(device), 1),
                 {-kInf, kInf, kNan});
    const Tensor label = tensor(0).to(device);
    expect_values(reverse_gradient([&](T at) { return crossentropy(at, label); }, x), {3},
                  {-0.5, 0, 0.5});
  }
}

TEST_CASE("ties share the gradient evenly") {
  expect_gradient([](T x) { return max(x); }, {3, 3, 1}, {0.5, 0.5, 0});
  expect_gradient([](T x) { return min(x); }, {1, 3, 1}, {0.5, 0, 0.5});
  expect_gradient([](T x) { return max(x); }, {-kInf, -kInf}, {0.5, 0.5});
  expect_gradient([](T x) { return maximum(x[0], x[1]); }, {1, 1}, {0.5, 0.5});
  expect_gradient([](T x) { return minimum(x[0], x[1]); }, {1, 1}, {0.5, 0.5});
  expect_gradient([](T x) { return clip(x, 0, 1); }, {0, 0.5, 1, 2}, {0.5, 1, 0.5, 0});
}

TEST_CASE("relu and abs have gradient 0 at 0") {
  expect_gradient(relu, {-1, 0, 1}, {0, 0, 1});
  expect_gradient(abs, {-1, 0, 1}, {-1, 0, 1});
}

TEST_CASE("pow has finite derivatives at 0") {
  const Function powers = [](T x) { return pow(x, arange(3)); };
  expect_gradient(powers, {0, 0, 0}, {0, 1, 0});
  expect_gradient([&](T x) { return reverse_gradient(powers, x); }, {0, 0, 0}, {0, 0, 2});
  expect_gradient([](T y) { return pow(0, y); }, {1}, {0});
  expect_gradient([](T x) { return pow(x, 3); }, {-2, 0}, {12, 0});
  expect_gradient([](T x) { return pow(x, 0); }, {0, kInf}, {0, 0});
}

TEST_CASE("prod has the right derivatives at zeros") {
  const Function product = [](T x) { return prod(x); };
  expect_gradient(product, {2, 0, 3, 4}, {0, 24, 0, 0});
  expect_gradient(product, {2, 0, 0}, {0, 0, 0});
  expect_gradient([&](T x) { return reverse_gradient(product, x); }, {2, 0, 0}, {0, 2, 2});
}

TEST_CASE("logsumexp of nothing but -inf has gradient 0") {
  expect_gradient([](T x) { return logsumexp(x); }, {-kInf, -kInf}, {0, 0});
  expect_gradient([](T x) { return logsumexp(x); }, {-kInf, 2}, {0, 1});
}

TEST_CASE("a repeated index gathers its gradients, and an overwritten value has none") {
  const Tensor indices = tensor({0, 0, 2});
  const Tensor weights = tensor({1, 2, 4});
  expect_gradient([&](T x) { return x[indices] * weights; }, {5, 6, 7}, {3, 0, 4});
  expect_gradient([&](T x) { return zeros_like(x).at(indices).set(x) * weights; }, {5, 6, 7},
                  {0, 1, 4});
}

TEST_CASE("a NaN derivative in the branch not taken adds nothing") {
  const Tensor x = tensor({-1.0, 4.0});
  expect_exact(reverse_gradient([](T at) { return where(at > 0, sqrt(at), 0); }, x), {0, 0.25});
  expect_gradient([](T at) { return where(at > 0, sqrt(where(at > 0, at, 1)), 0); }, {-1, 4},
                  {0, 0.25});
}

TEST_CASE("an inner derivative does not pick up the outer perturbation") {
  const Function outer = [](T x) {
    return x * reverse_gradient([&](T y) { return x + y; }, ones_like(x));
  };
  expect_gradient(outer, {1}, {1});
}

}  // namespace tendril::testing
