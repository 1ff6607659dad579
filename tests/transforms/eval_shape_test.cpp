#include <tendril/tendril.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"

namespace tendril::testing {

TEST_CASE("eval_shape gives shapes and dtypes, and computes and changes nothing") {
  const BatchStat calls(tensor(0));
  const auto f = [&](const Tensor& x, int size) {
    calls.set(calls.value() + 1);
    return std::pair(matmul(ones({size, 3}), x), argmax(x));
  };
  const metrics::PeakMemory meter;
  const auto [product, place] = eval_shape(f, ones({3, 2}, float64), 1 << 28);
  CHECK(meter.bytes() < 1 << 20);
  CHECK(product.shape() == Shape{1 << 28, 2});
  CHECK(product.dtype() == float64);
  expect_close(zeros_like(place), tensor(0).astype(int64));
  expect_values(calls.value(), {}, {0});
  check_throws<TransformError>([value = place] { return value + 1; }, {"eval_shape"});
  check_throws<ShapeError>([&] { return eval_shape(f, ones({4}), 2); }, {"matmul"});
}

}  // namespace tendril::testing
