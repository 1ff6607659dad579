// Resizing and sampling at their edges. peers_test.cpp compares their values with PyTorch and JAX.

#include <cmath>

#include <tendril/tendril.hpp>

#include "support/catch.hpp"
#include "support/deferred_device.hpp"
#include "support/expect.hpp"

namespace tendril::testing {

TEST_CASE("an infinite pixel reaches only the pixels that are made from it") {
  const Tensor line = tensor({1.F, 1.F, INFINITY});
  CHECK(
      tree::equal(image::resize(line, {6}), tensor({1.F, 1.F, 1.F, INFINITY, INFINITY, INFINITY})));
  const Tensor points = tensor({-5.F, INFINITY, -2.F / 3, NAN}, {4, 1});
  const Tensor sampled = flatten(grid_sample(expand_dims(line, 1), points));
  expect_values(sampled[slice(0, 3)], {3}, {0, 0, 1});
  CHECK(isnan(sampled[3]));
  CHECK(isnan(grid_sample(ones({2, 1}), points, {.mode = Interpolation::nearest})[3]));
}

TEST_CASE("bytes are resized in floating point, unless the nearest is taken") {
  const Tensor bytes = tensor({0, 255}, uint8);
  expect_close(image::resize(bytes, {1}), tensor({127.5F}));
  expect_close(image::resize(bytes, {4}, image::Method::nearest), tensor({0, 0, 255, 255}, uint8));
  expect_close(image::resize(full({4}, 65504, float16), {3}, image::Method::cubic),
               full({3}, 65504, float16));
  CHECK(image::resize(ones({0, 2}), {0, 3}).shape() == Shape{0, 3});
  CHECK(grid_sample(ones({0, 2, 2, 3}), ones({0, 4, 5, 2})).shape() == Shape{0, 4, 5, 3});
}

TEST_CASE("resizing and sampling give the same when batched, compiled or on another device") {
  const Tensor images = random::normal(random::key(0), {2, 4, 5, 3});
  const Tensor grids = random::normal(random::key(1), {2, 3, 2, 2});
  const auto loss = [](const Tensor& image, const Tensor& grid) {
    const Tensor larger = interpolate(image, {6, 3}, {.mode = Interpolation::cubic});
    return sum(square(grid_sample(larger, grid, {.padding_mode = GridPadding::reflection})));
  };
  const auto slopes = grad<0, 1>(loss);
  const auto expected = slopes(images, grids);
  const auto check = [&](const auto& actual) {
    tree::for_each([](const Tensor& a, const Tensor& b) { expect_close(a.to(cpu), b, 1e-4); },
                   actual, expected);
  };
  check(jit(vmap(slopes))(images, grids));
  check(slopes(images.to(deferred_device()), grids.to(deferred_device())));
}

TEST_CASE("resizing and sampling refuse shapes and options that do not fit") {
  const Tensor x = ones({2, 4, 4, 3});
  check_throws<ShapeError>([&] { return image::resize(x, {8, 8}); }, {"resize", "every axis"});
  check_throws<ShapeError>([&] { return interpolate(x, {-1, 2}); }, {"interpolate", "negative"});
  check_throws<ShapeError>([&] { return interpolate(ones({0, 1}), {2}); }, {"empty"});
  check_throws<ShapeError>([&] { return interpolate(ones({4, 4}), {2, 2}); }, {"channels"});
  check_throws<ValueError>([&] { return interpolate(x, {2, 2}, {.antialias = true}); }, {"linear"});
  for (const Shape& grid : {Shape{1, 4, 4, 2}, Shape{2, 2, 4, 4}, Shape{4, 4, 2}, Shape{}}) {
    check_throws<ShapeError>([&] { return grid_sample(x, ones(grid)); }, {"grid_sample"});
  }
  check_throws<ShapeError>([&] { return grid_sample(ones({0, 1}), ones({1, 1})); }, {"no pixel"});
}

}  // namespace tendril::testing
