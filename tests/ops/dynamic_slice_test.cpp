#include <tendril/tendril.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"

namespace tendril::testing {

TEST_CASE("dynamic_slice and dynamic_update_slice take numbers and tensors as starts") {
  const Tensor x = reshape(arange(12).astype(float64), {4, 3});
  const auto read = [](const Tensor& whole, const Tensor& i) {
    return dynamic_slice(whole, {i, 1}, {2, 2});
  };
  const auto write = [](const Tensor& whole, const Tensor& i) {
    return dynamic_update_slice(whole, tensor({{-1.0, -2.0}}), {3, i});
  };
  expect_values(dynamic_slice(x, {1, 1}, {2, 2}), {2, 2}, {4, 5, 7, 8});
  expect_values(jit(read)(x, tensor(-2)), {2, 2}, {7, 8, 10, 11});
  expect_values(vmap(read, in_axes(none, 0))(x, tensor({0, 2}))(slice(), 0, 0), {2}, {1, 7});
  expect_values(jit(write)(x, tensor(1))[3], {3}, {9, -1, -2});
  const auto total = [&](const Tensor& whole) {
    return sum(read(write(whole, tensor(0)), tensor(2)));
  };
  expect_values(grad(total)(x)[slice(2, 4)], {2, 3}, {0, 1, 1, 0, 0, 1});
  for (const int start : {3, -1, -5}) {
    CHECK_THROWS_AS(read(x, tensor(start)), IndexError);
    CHECK_THROWS_AS(jit(read)(x, tensor(start)), IndexError);
  }
  CHECK_THROWS_AS(jit(write)(x, tensor(2)), IndexError);
  check_throws<ShapeError>([&] { return dynamic_slice(x, {0}, {1, 1}); }, {"dynamic_slice"});
}

TEST_CASE("stack takes numbers beside tensors") {
  expect_close(stack({tensor(2.0), 0.1}), tensor({2.0, 0.1}), 0);
  expect_values(stack({0, ones({2})}, 1), {2, 2}, {0, 1, 0, 1});
}

TEST_CASE("&& on traced tensors names the operator that works") {
  const auto both = [](const Tensor& x) { return x > 0 && x < 1; };
  check_throws<TransformError>([&] { return jit(both)(tensor(0.5)); }, {"&&", "&"});
}

}  // namespace tendril::testing
