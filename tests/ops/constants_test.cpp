// Tensors that are float32 only by default have all their digits when they meet float64.

#include <cmath>
#include <functional>
#include <thread>
#include <vector>

#include <tendril/tendril.hpp>

#include "ops/conversion.hpp"
#include "support/catch.hpp"
#include "support/deferred_device.hpp"
#include "support/expect.hpp"
#include "support/op_checks.hpp"

namespace tendril::testing {
namespace {

using T = const Tensor&;

constexpr double kExact = 1e-15;

void expect_exact(T actual, const std::vector<double>& expected) {
  REQUIRE(actual.dtype() == float64);
  expect_values(flatten(actual), {std::ssize(expected)}, expected, kExact);
}

/// `constant()` times float64 ones, wherever the constant may be made and may be used.
void check_everywhere(const std::function<Tensor()>& constant,
                      const std::vector<double>& expected) {
  const Tensor outside = constant();
  REQUIRE(outside.dtype() == float32);
  const Tensor x = ones(outside.shape(), float64);
  const auto inside = [&](T at) { return at * constant(); };
  const auto captured = [&](T at) { return at * outside; };
  const auto in_scan = [&](T at) {
    const Tensor made = constant();
    return scan([&](T carry, T) { return std::pair(carry * made, none); }, at, arange(1)).first;
  };
  const auto in_branch = [&](T at) { return cond(all(at > 0), inside, [](T y) { return y; }, at); };
  for (const auto& f :
       std::vector<std::function<Tensor(T)>>{inside, captured, in_scan, in_branch}) {
    expect_exact(f(x), expected);
    expect_exact(jit(f)(x), expected);
    expect_exact(vmap(f)(expand_dims(x, 0)), expected);
    expect_exact(vmap(jit(f))(expand_dims(x, 0)), expected);
    const auto total = [&](T at) { return sum(f(at)); };
    expect_exact(grad(total)(x), expected);
    expect_exact(jit(grad(total))(x), expected);
    expect_exact(grad(jit(total))(x), expected);
  }
  expect_exact(jit([](T a, T b) { return a * b; })(x, outside), expected);
  expect_exact(x * jit(constant)(), expected);
  expect_exact(x * jit([](T a) { return -a; })(-outside), expected);
  expect_exact(constant().astype(float64), expected);
}

/// A tenth after so many ops that its recipe is forgotten.
Tensor long_computation() {
  Tensor x = full({2}, 0.1);
  for (int i = 0; i < 2000; ++i) {
    x = -std::move(x);
  }
  return x;
}

}  // namespace

TEST_CASE("constants meet float64 with all their digits") {
  check_everywhere([] { return full({2}, 0.1); }, {0.1, 0.1});
  check_everywhere([] { return ones({1}) / 3; }, {1.0 / 3});
  check_everywhere([] { return eye(2) * 0.1; }, {0.1, 0, 0, 0.1});
  check_everywhere([] { return linspace(0.1, 0.3, 3); }, {0.1, 0.2, 0.3});
  check_everywhere([] { return linspace(0, 0.3, 3, {.endpoint = false}); }, {0, 0.1, 0.2});
  check_everywhere([] { return arange(0.1, 0.35, 0.1); }, {0.1, 0.2, 0.3});
  check_everywhere([] { return sin(arange(2) * 0.1); }, {0, std::sin(0.1)});
  check_everywhere([] { return sqrt(arange(5, 7)); }, {std::sqrt(5.0), std::sqrt(6.0)});
  check_everywhere([] { return exp(0.1); }, {std::exp(0.1)});
  check_everywhere([] { return tensor({1, 2}) / tensor({3, 7}); }, {1.0 / 3, 2.0 / 7});
  check_everywhere([] { return where(tensor({1.F, -1.F}) > 0, 0.1, 0.2); }, {0.1, 0.2});
  check_everywhere([] { return flip(linspace(0.1, 0.3, 3))[slice(1, none)]; }, {0.2, 0.1});
  check_everywhere([] { return zeros({2}).at(1).set(0.1).at(0).add(0.7); }, {0.7, 0.1});
  check_everywhere([] { return full_like(ones({1}), 0.1) + zeros_like(eye(1)); }, {0.1});
  check_everywhere([] { return pad(full({1}, 0.1), 1, {.value = 0.3}); }, {0.3, 0.1, 0.3});
  check_everywhere([] { return one_hot(tensor(1), 2) * 0.9 + 0.05; }, {0.05, 0.95});
  check_everywhere([] { return linalg::solve(eye(2) * 3, ones({2})); }, {1.0 / 3, 1.0 / 3});
}

TEST_CASE("every op of constants is exact in float64") {
  for_each_sample(std::array{float64}, [](const Sample& sample) {
    const Tensors wide = sample.arguments();
    const Tensors constants =
        mapped(wide, [](T x) { return x.dtype() == float64 ? detail::float32_constant(x) : x; });
    const Tensor result = sample.row.op(constants);
    // These have data among their inputs, are gradients, or depend on the precision.
    const std::string& name = sample.row.name;
    if (result.dtype() != float32 || sample.result_dtype() != float64 || name == "x * float32" ||
        name.ends_with("_update") || name == "cofactors" || name == "avg_pool2d" ||
        name == "layer_norm" || name == "nextafter") {
      return;
    }
    const Tensor expected = sample.row.op(wide);
    check_close(result.astype(float64), expected);
    if (!sample.row.traits.data_dependent_shape) {
      INFO("under jit");
      check_close(jit(sample.row.op)(constants).astype(float64), expected);
      check_close(
          jit([&](const Tensors& x) { return sample.row.op(x).astype(float64); })(constants),
          expected);
    }
  });
}

TEST_CASE("ops that join tensors promote a constant exactly") {
  const Tensor one = tensor({1.0});
  const Tensor tenth = full({1}, 0.1);
  expect_exact(concat({one, tenth}), {1, 0.1});
  expect_exact(stack({tenth, one}), {0.1, 1});
  expect_exact(where(one < 0, one, tenth), {0.1});
  expect_exact(matmul(eye(1) * 0.1, one), {0.1});
  expect_exact(linalg::solve(eye(1) * 0.1, one), {10});
  expect_exact(one.at(0).set(tenth), {0.1});
  expect_exact(full({2}, 0.1).at(0).set(one), {1, 0.1});
  CHECK(bool(tenth == tensor(0.1)));
}

TEST_CASE("a constant reads as float32, and data keeps its float32 digits") {
  constexpr double kRounded = 0.1F;
  const Tensor one = tensor({1.0});
  CHECK(full({}, 0.1).item<double>() == kRounded);
  expect_exact(one * full({1}, 0.1, float32), {kRounded});
  expect_exact(one * (full({1}, 0.1) * tensor(1.F)), {kRounded});
  const auto like = [](T x, T pattern) { return x * full_like(pattern, 0.1); };
  const auto jitted = jit(like);
  expect_exact(like(one, tensor({1.F})), {kRounded});
  expect_exact(jitted(one, tensor({1.F})), {kRounded});
  expect_exact(jitted(one, ones({1})), {0.1});
  expect_exact(jitted(one, tensor({1.F})), {kRounded});
  const Tensor drawn = random::uniform(random::key(0), {1});
  expect_exact(one * drawn, {drawn.item<double>()});
}

TEST_CASE("a constant that is overwritten with data forgets its recipe") {
  for (const int size : {2, 20'000}) {
    const Tensor data = full({size}, 2, float32);
    CHECK((full({size}, 0.1) * data).astype(float64)[0].item<double>() == 2 * 0.1F);
    CHECK(full({size}, 0.1).at(slice()).set(data).astype(float64)[0].item<double>() == 2);
  }
}

TEST_CASE("a constant is still updated in place") {
  Tensor x = linspace(0, 1, 11);
  const void* memory = backend::data(x);
  x += 0.1;
  x = std::move(x).at(0).set(0.7);
  CHECK(backend::data(x) == memory);
  expect_exact(x[slice(0, 2)].astype(float64), {0.7, 0.2});
}

TEST_CASE("a clock that meets float64 at every step stays exact") {
  Tensor time = zeros({});
  Tensor total = tensor(0.0);
  double expected_time = 0;
  double expected = 0;
  for (int step = 0; step < 3000; ++step) {
    time += 0.001;
    total += 2 * time;
    expected_time += 0.001;
    expected += 2 * expected_time;
  }
  expect_exact(total, {expected});
}

TEST_CASE("a constant whose recipe is forgotten is refused, unless it is converted or is a count") {
  const Tensor rounded = long_computation();
  const Tensor x = ones({2}, float64);
  const auto product = jit([](T a, T b) { return a * b; });
  check_throws<DTypeError>([&] { return x * rounded; }, {"multiply", "DefaultDtype", "astype"});
  check_throws<DTypeError>([&] { return product(x, rounded); }, {"multiply", "DefaultDtype"});
  check_throws<DTypeError>([&] { return x * jit(tendril::sin)(rounded); }, {"DefaultDtype"});
  check_throws<DTypeError>([&] { return concat({x, rounded}); }, {"DefaultDtype"});
  check_throws<DTypeError>([&] { return matmul(x, rounded); }, {"matmul", "DefaultDtype"});
  expect_exact(x * rounded.astype(float64), {0.1F, 0.1F});
  CHECK(allclose(rounded, tensor(0.1)));

  Tensor count = zeros({});
  for (int i = 0; i < 2000; ++i) {
    count += 1;
  }
  expect_exact(tensor(1.0) / count, {1.0 / 2000});
}

TEST_CASE("the sum of a long grid is exact, but that of a long mask does not keep the mask") {
  constexpr int kCount = 1'000'001;
  const Tensor by_linspace = sum(linspace(0, 0.1, kCount));
  const Tensor by_arange = sum(arange(kCount) * 1e-7);
  const Tensor by_mask = sum(where(arange(kCount) > 0, 0.1, 0.0));
  expect_values(tensor(1.0) * by_linspace, {}, {0.05 * kCount}, 1e-13);
  expect_values(tensor(1.0) * by_arange, {}, {0.05 * kCount}, 1e-13);
  check_throws<DTypeError>([&] { return tensor(1.0) * by_mask; }, {"DefaultDtype"});
}

TEST_CASE("a batch of a large constant is exact") {
  const Tensor images = full({1000, 1000}, 7, uint8) / 255;
  const Tensor one = tensor(1.0);
  expect_exact(one * (images(3, slice(0, 1)) - 0.5), {7.0 / 255 - 0.5});
  expect_exact(one * images(tensor({5}), tensor({9})), {7.0 / 255});
}

TEST_CASE("jit gives a constant that depends on its arguments") {
  const auto choose = jit([](T x) { return where(x > 0, 0.1, 0.2); });
  expect_exact(choose(tensor({1.F, -1.F})) * tensor(1.0), {0.1, 0.2});
  expect_exact(choose(tensor({-1.F, 1.F})) * tensor(1.0), {0.2, 0.1});
  const auto in_branch = jit([](T x) {
    return x * cond(x > 0, [] { return full({}, 0.1); }, [] { return full({}, 0.2); });
  });
  expect_exact(in_branch(tensor(1.0)), {0.1});
  expect_exact(in_branch(tensor(-1.0)), {-0.2});
  const auto over_grid = jit([](T x) {
    return scan([](T total, T t) { return std::pair(total + t, none); }, x, linspace(0.1, 0.3, 3))
        .first;
  });
  expect_exact(over_grid(tensor(0.0)), {0.6});
}

TEST_CASE("constants on a device are exact") {
  const DefaultDevice guard(deferred_device());
  expect_exact(ones({2}, float64) * (arange(1, 3) * 0.1 + full({2}, 0.7)), {0.8, 0.9});
}

TEST_CASE("threads share a constant") {
  const Tensor grid = sin(linspace(0.1, 0.2, 2));
  std::vector<Tensor> found(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(found.size());
    for (Tensor& each : found) {
      threads.emplace_back([&] { each = (grid * 2) * tensor(0.5); });
    }
  }
  for (T each : found) {
    expect_exact(each, {std::sin(0.1), std::sin(0.2)});
  }
}

}  // namespace tendril::testing
