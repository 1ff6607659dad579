#include <cmath>
#include <stdexcept>

#include <tendril/tendril.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"

namespace tendril::testing {
namespace {

Tensor cube_root(const Tensor& x) {
  return pure_callback([](const Tensor& y) { return tensor(std::cbrt(y.item<double>())); }, x, x);
}

}  // namespace

TEST_CASE("pure_callback runs foreign code on real values inside jit, vmap and loops") {
  expect_values(cube_root(tensor(8.0)), {}, {2});
  const auto jitted = jit(cube_root);
  expect_values(jitted(tensor(27.0)), {}, {3});
  expect_values(jitted(tensor(64.0)), {}, {4});
  expect_values(jit(vmap(cube_root))(tensor({1.0, 8.0})), {2}, {1, 2});
  const auto twice = [](const Tensor& x) {
    return fori_loop(0, 2, [](const Tensor& /*i*/, const Tensor& y) { return cube_root(y); }, x);
  };
  expect_values(jit(twice)(tensor(512.0)), {}, {2});
}

TEST_CASE("pure_callback has a derivative only if a custom rule gives it one") {
  check_throws<TransformError>([] { return grad(cube_root)(8.0); }, {"pure_callback", "custom"});
  const auto with_rule = custom_jvp(cube_root, [](const Tensor& x, const Tensor& dx) {
    const Tensor y = cube_root(x);
    return std::pair(y, dx / (3 * y * y));
  });
  expect_values(jit(grad(with_rule))(tensor(8.0)), {}, {1.0 / 12});
}

TEST_CASE("a callback's wrong result is an error, and what it throws reaches the caller") {
  const auto longer = [](const Tensor& x) {
    return pure_callback([](const Tensor& y) { return stack({y, y}); }, x, x);
  };
  check_throws<ShapeError>([&] { return jit(longer)(ones({3})); }, {"pure_callback", "[2, 3]"});
  const auto failing = [](const Tensor& x) {
    return pure_callback([](const Tensor& /*y*/) -> Tensor { throw std::range_error("mine"); }, x,
                         x);
  };
  check_throws<std::range_error>([&] { return jit(failing)(ones({3})); }, {"mine"});
}

}  // namespace tendril::testing
