#include <tendril/tendril.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"

namespace tendril::testing {

TEST_CASE("associative_scan gives the running combination, for any length, axis and direction") {
  for (int count = 0; count < 12; ++count) {
    const Tensor xs = reshape(square(arange(2 * count)), {count, 2});
    expect_close(associative_scan(add, xs), cumsum(xs, 0));
    expect_close(associative_scan(add, transpose(xs), {.axis = -1}), cumsum(transpose(xs), 1));
    expect_close(associative_scan(add, xs, {.reverse = true}), flip(cumsum(flip(xs, 0), 0), 0));
  }
}

TEST_CASE("associative_scan keeps the order of a tree's slices under every transform") {
  // y -> a y + b, composed.
  struct Affine {
    Tensor a, b;
  };
  const auto states = [](const Tensor& a) {
    const auto then = [](const Affine& f, const Affine& g) {
      return Affine{f.a * g.a, g.a * f.b + g.b};
    };
    return associative_scan(then, Affine{a, ones_like(a)}).b;
  };
  const Tensor a = tensor({2.0, 3.0, 5.0, 7.0, 0.5});
  expect_values(jit(states)(a), {5}, {1, 4, 21, 148, 75});
  expect_values(vmap(states)(stack({a, ones_like(a)}))(slice(), -1), {2}, {75, 5});
  expect_values(jit(grad([&](const Tensor& x) { return states(x)[3]; }))(a), {5},
                {0, 35, 28, 21, 0});
}

TEST_CASE("associative_scan refuses a function that changes the shape") {
  const auto total = [](const Tensor& a, const Tensor& b) { return sum(a + b); };
  check_throws<ShapeError>([&] { return associative_scan(total, ones({4, 2})); },
                           {"associative_scan"});
}

}  // namespace tendril::testing
