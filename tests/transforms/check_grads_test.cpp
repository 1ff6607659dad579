// check_grads where slopes are far below 1.

#include <utility>

#include <tendril/tendril.hpp>

#include "support/catch.hpp"

namespace tendril::testing {
namespace {

/// `scale * relu(x)`, with a derivative that is `error` times the right one.
auto scaled_relu(double scale, double error) {
  return custom_jvp([=](const Tensor& x) { return scale * relu(x); },
                    [=](const Tensor& x, const Tensor& dx) {
                      return std::pair(scale * relu(x), where(x > 0, dx, 0) * (scale * error));
                    });
}

TEST_CASE("check_grads finds a wrong derivative however small the slope is") {
  const Tensor x = tensor({0.7, -1.0}, GENERATE(float32, float64));
  const double scale = GENERATE(1e-4, 1e-7, 1e-20);
  for (const CheckGradsOptions mode : {CheckGradsOptions{.forward = false}, {.reverse = false}}) {
    CHECK_NOTHROW(check_grads(scaled_relu(scale, 1), x, 1, mode));
    for (const double error : {-1.0, 0.0, 2.0}) {
      CHECK_THROWS_AS(check_grads(scaled_relu(scale, error), x, 1, mode), GradientMismatch);
    }
  }
  CHECK_THROWS_AS(check_grads(scaled_relu(1e-7, 1.01), x.astype(float64)), GradientMismatch);
}

TEST_CASE("check_grads passes a right derivative whose slope is lost in rounding") {
  const DType dtype = GENERATE(bfloat16, float32, float64);
  const Tensor x = random::normal(random::key(0), {2000}, dtype);
  for (const double scale : {1e-2, 1e-4, 1e-6, 1e-9, 1e-12, 1e-20}) {
    INFO(dtype << " at " << scale);
    CHECK_NOTHROW(check_grads([=](const Tensor& t) { return (1 + scale * t) - 1; }, x));
    CHECK_NOTHROW(check_grads([=](const Tensor& t) { return scale * sin(t); }, x, 2));
  }
  if (dtype != bfloat16) {
    CHECK_NOTHROW(
        check_grads([](const Tensor& t) { return log(1 + exp(-10 - 9 * t)); }, abs(x) + 0.1));
    CHECK_NOTHROW(
        check_grads([](const Tensor& t) { return square(sin(t)) + square(cos(t)) - 1; }, x, 2));
    CHECK_NOTHROW(check_grads([](const Tensor& t) { return t * t * t; }, zeros({3}, dtype), 2));
  }
}

}  // namespace
}  // namespace tendril::testing
