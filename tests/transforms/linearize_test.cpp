#include <cmath>

#include <tendril/tendril.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"

namespace tendril::testing {

TEST_CASE("linearize runs its function once, and its derivative works under every transform") {
  int runs = 0;
  const auto f = [&](const Tensor& x, const Tensor& y) { return ++runs, x * x * y; };
  const auto [value, push] = linearize(f, tensor(3.0), tensor(5.0));
  expect_values(value, {}, {45});
  expect_values(push(1.0, 0.0), {}, {30});
  expect_values(jit(push)(tensor(1.0), tensor(2.0)), {}, {48});
  expect_values(vmap(push)(tensor({1.0, 0.0}), tensor({0.0, 1.0})), {2}, {30, 9});
  expect_values(grad<1>(push)(1.0, 1.0), {}, {9});
  CHECK(runs == 1);
  check_throws<ShapeError>([p = push] { return p(ones({2}, float64), 0.0); }, {"linearize"});
}

TEST_CASE("linearize goes through loops, and can itself be differentiated") {
  const auto cube = [](const Tensor& x) {
    return fori_loop(0, 2, [&](const Tensor& /*i*/, const Tensor& y) { return y * x; }, x);
  };
  const auto slope = [&](const Tensor& x) { return linearize(cube, x).second(ones_like(x)); };
  expect_values(jit(slope)(tensor(2.0)), {}, {12});
  expect_values(grad(slope)(5.0), {}, {30});
  expect_values(jit(vmap(grad(slope)))(tensor({1.0, 5.0})), {2}, {6, 30});
}

TEST_CASE("the Jacobian and the Hessian of a tree by a tree have a block for each pair of leaves") {
  struct Point {
    Tensor x, y;
  };
  const Point at{tensor({1.0, 2.0}), tensor(3.0)};
  const auto f = [](const Point& p) { return std::pair(p.x * p.y, sum(p.x)); };
  for (const auto& [of_product, of_sum] : {jacfwd(f)(at), jacrev(f)(at)}) {
    expect_values(of_product.x, {2, 2}, {3, 0, 0, 3});
    expect_values(of_product.y, {2}, {1, 2});
    expect_values(of_sum.x, {2}, {1, 1});
    expect_values(of_sum.y, {}, {0});
  }
  const auto blocks = hessian([](const Point& p) { return sum(square(p.x)) * p.y; })(at);
  expect_values(blocks.at("x").x, {2, 2}, {6, 0, 0, 6});
  expect_values(blocks.at("x").y, {2}, {2, 4});
  expect_values(blocks.at("y").x, {2}, {2, 4});
}

}  // namespace tendril::testing
