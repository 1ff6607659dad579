// `custom_root`, and the other tools that solvers are written with.

#include <cmath>
#include <string>

#include <tendril/tendril.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"

namespace tendril::testing {
namespace {

using T = const Tensor&;

/// It knows nothing of derivatives.
Tensor bisect(const std::function<Tensor(T)>& f, T guess) {
  const auto halve = [&](T i, T x) { return x - sign(f(x)) * pow(0.5, i.astype(float64) - 2); };
  return fori_loop(0, 60, halve, guess);
}

}  // namespace

TEST_CASE("custom_root gives derivatives of any order by what the function captures") {
  const auto dense = [](T a) {
    return custom_root([&](T x) { return x * x * x - a; }, tensor(0.0), bisect);
  };
  const auto divided = [](T a) {
    const auto invert = [](const LinearFunction<Tensor>& linear, T b) {
      return b / linear(ones_like(b));
    };
    return custom_root([&](T x) { return x * x * x - a; }, tensor(0.0), bisect, invert);
  };
  const auto check = [](const auto& f) {
    expect_values(f(tensor(8.0)), {}, {2}, 1e-12);
    expect_values(grad(f)(tensor(8.0)), {}, {1. / 12}, 1e-12);
    expect_values(jit(vmap(grad(grad(f))))(tensor({1.0, 8.0})), {2}, {-2. / 9, -2. / 288}, 1e-12);
  };
  check(dense);
  check(divided);
}

TEST_CASE("closure_convert makes traced captures an argument") {
  const auto f = [](T a) {
    const auto closure = closure_convert([&](T x) { return a * x; }, tensor(0.0));
    REQUIRE(closure.captures.size() == 1);
    check_throws<Error>([&] { return closure.function(tensor({1.0, 2.0}), closure.captures); },
                        {"[2]", "recorded"});
    return closure.function(tensor(5.0), {square(closure.captures[0])});
  };
  expect_values(grad(f)(tensor(3.0)), {}, {30});
  const auto reads = [](T x) { return x > 0 ? x : -x; };
  check_throws<TransformError>([&] { return closure_convert(reads, tensor(1.0)); },
                               {"closure_convert"});
  CHECK_FALSE(closure_at(reads, tensor(1.0)).holds_everywhere);
}

TEST_CASE("error_if raises under every transform, with the value of an example that failed") {
  const auto f = [](T x) {
    const auto raise = [](std::int32_t code, float value) {
      throw ValueError(std::to_string(code + std::lround(value)));
    };
    return 2 * error_if(x, x < 0, raise, 100, x);
  };
  expect_values(jit(vmap(grad(f)))(tensor({1.0, 2.0})), {2}, {2, 2});
  const Tensor bad = tensor({1.0, -3.0});
  check_throws<ValueError>([&] { return f(bad[1]); }, {"97"});
  check_throws<ValueError>([&] { return vmap(f)(bad); }, {"97"});
  check_throws<ValueError>([&] { return jit(vmap(grad(f)))(bad); }, {"97"});
}

TEST_CASE("a function can ask whether it may read values and whether it is differentiated") {
  const Tensor x = tensor(1.0);
  std::vector<bool> readable;
  const auto f = [&](T a) {
    readable.push_back(is_readable(a));
    return where(may_be_differentiated(a), 3 * a, a);
  };
  expect_values(f(x), {}, {1});
  expect_values(grad(f)(x), {}, {3});
  expect_values(jit(f)(x), {}, {1});
  CHECK(readable == std::vector{true, true, false});
  expect_values(grad(jit(f))(x), {}, {3});
}

}  // namespace tendril::testing
