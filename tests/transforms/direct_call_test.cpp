// A jitted function that is one kernel is called without a plan from its second call on. Each test
// therefore changes something after two calls.

#include <cmath>

#include <tendril/tendril.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"

namespace tendril::testing {
namespace {

using T = const Tensor&;

struct Point {
  Tensor x, y;
};

struct Swapped {
  Tensor y, x;
};

template <class F, class... Arguments>
const F& warmed(const F& function, const Arguments&... arguments) {
  static_cast<void>(function(arguments...));
  static_cast<void>(function(arguments...));
  return function;  // NOLINT(bugprone-return-const-ref-from-parameter): it is used at once.
}

}  // namespace

TEST_CASE("a repeated call sees another shape, dtype, layout or type") {
  const auto f = jit([](const auto& p) { return std::pair(p.x * 2 - p.y, p.y * 3 + 1); });
  const Point point{tensor({1., 2.}), tensor({3., 4.})};
  const auto [first, second] = warmed(f, point)(point);
  expect_values(first, {2}, {-1, 0});
  expect_values(second, {2}, {10, 13});
  expect_values(warmed(f, point)(Swapped{point.x, point.y}).first, {2}, {5, 6});
  expect_values(warmed(f, point)(Point{flip(point.x), point.y}).first, {2}, {1, -2});
  expect_values(warmed(f, point)(Point{point.x[0], point.y}).first, {2}, {-1, -2});
  expect_values(warmed(f, point)(Point{tensor({1, 5}), point.y}).first, {2}, {-1, 6});
  CHECK_THROWS_AS(warmed(f, point)(Point{Tensor(), point.y}), ValueError);
}

TEST_CASE("a repeated call sees its captures, the default dtype and the transforms around it") {
  Tensor scale = tensor(2.0);
  const auto f = jit([&](T x) { return x * x * scale + 1; });
  const Tensor x = tensor(3.0);
  warmed(f, x);
  scale = tensor(4.0);
  CHECK(f(x).item<double>() == 37);
  CHECK(grad(warmed(f, x))(x).item<double>() == 24);

  const auto halved = jit([](T i) { return (i + 1) / 2; });
  warmed(halved, tensor(2));
  const DefaultDtype precision(float64);
  CHECK(halved(tensor(2)).dtype() == float64);
}

TEST_CASE("a repeated call still throws for an index, and still avoids a needless NaN") {
  const auto pick = jit([](T x, T i) { return x[i] * 2 + 1; });
  const Tensor x = tensor({1., 4.});
  CHECK_THROWS_AS(warmed(pick, x, tensor(1))(x, tensor(2)), IndexError);

  const auto slope = jit(grad([](T y) { return sum(where(y > 0, sqrt(y), 0)); }));
  expect_values(warmed(slope, x)(tensor({-1., 4.})), {2}, {0, 0.25});
}

TEST_CASE("a repeated call still computes a constant again in float64") {
  const auto f = jit([](T a, T b) { return a * b + b; });
  const Tensor one = tensor(1.0);
  warmed(f, tensor(0.1F), one);
  CHECK(warmed(f, full({}, 0.1), one)(full({}, 0.1), one).item<double>() == 0.1 + 1);
}

TEST_CASE("a loop over float32 constants is compiled, and its result never passes for exact") {
  const auto decay =
      jit([](T x) { return fori_loop(0, 2000, [](T, T y) { return y * 0.999; }, x); });
  const Tensor result = decay(ones({}));
  CHECK(std::abs(result.item<double>() - std::pow(0.999, 2000)) < 1e-4);
  CHECK_THROWS_AS(result * tensor(1.0), DTypeError);

  const auto walk = jit([](T key) {
    return scan([](T x, T own) { return std::pair(x + random::normal(own, {}), none); }, zeros({}),
                random::split(key, 9))
        .first;
  });
  CHECK((walk(random::key(0)) * tensor(1.0)).dtype() == float64);
}

}  // namespace tendril::testing
