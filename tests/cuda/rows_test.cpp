// Reductions, scans, softmax and the norms, at sizes that take every way of sharing out the work.

#include <cmath>

#include <tendril/transforms/jvp.hpp>

#include "gpu.hpp"
#include "support/catch.hpp"
#include "support/op_checks.hpp"

namespace tendril::testing {
namespace {

/// Short and long rows, packed and not, few and many.
const Shapes kMatrices{{1, 40'000}, {3, 5001}, {5, 1024}, {300, 136}, {2100, 8}, {9000, 3}};

double tolerance(DType dtype) { return is_floating(dtype) ? 8 * finfo(dtype).eps : 0; }

void expect_with_gradient(const Op& op, const Tensors& x) {
  const double bound = tolerance(x[0].dtype());
  expect_as_on_cpu(op, x, bound);
  for (std::size_t input = 0; input < x.size(); ++input) {
    INFO("by input " << input);
    const auto gradient = [&](const Tensors& all) {
      const auto of_one = [&](const Tensors& one) {
        Tensors arguments = all;
        arguments[input] = one[0];
        return op(arguments);
      };
      return pulled(of_one, {all[input]});
    };
    expect_as_on_cpu(gradient, x, 16 * bound);
  }
}

}  // namespace

TEST_CASE("reductions along rows and columns match the CPU") {
  for (const Shape& shape : kMatrices) {
    for (const DType dtype : {int16, bfloat16, float32, float64}) {
      // Small whole numbers, whose sums are exact in any order.
      const Tensor x = varied(shape, int32).astype(dtype);
      for (const int axis : {0, 1}) {
        INFO(dtype << " of shape " << shape << " along " << axis);
        expect_as_on_cpu([=](const Tensors& at) { return sum(at[0], axis); }, {x});
        expect_as_on_cpu([=](const Tensors& at) { return max(at[0], axis); },
                         {varied(shape, dtype)});
        expect_as_on_cpu([=](const Tensors& at) { return argmin(at[0], axis); }, {x});
      }
    }
  }
}

TEST_CASE("reductions over several axes of strided arrays match the CPU") {
  const Tensor x = varied({6, 20, 5, 24}, int32).astype(float32);
  for (const Axes& axes : {Axes{0, 2}, Axes{1, 3}, Axes{0, 1, 2}, Axes{1, 2}, Axes{0, 1, 2, 3}}) {
    expect_as_on_cpu([&](const Tensors& at) { return sum(at[0], axes); }, {x});
    expect_as_on_cpu([&](const Tensors& at) { return sum(transpose(at[0]), axes); }, {x});
    expect_as_on_cpu([&](const Tensors& at) { return min(flip(at[0], 1) + 0.5, axes); }, {x});
    expect_as_on_cpu(
        [&](const Tensors& at) { return sum(broadcast_to(at[0][0], x.shape()), axes); }, {x});
  }
}

TEST_CASE("long sums keep their precision, and a NaN is never dropped") {
  const Tensor hundreds = broadcast_to(tensor({100.F, 0.1F}).to(cuda()), {1'000'000, 2});
  const std::vector<double> means = mean(hundreds, 0).to_vector<double>();
  CHECK(means[0] == 100);
  CHECK(std::abs(means[1] - 0.1) < 1e-6);
  CHECK(sum(ones({5000}, bfloat16).to(cuda())).item<double>() == 4992);

  const Tensor x = varied({30'000}).at(20'001).set(NAN).at(25'000).set(NAN).to(cuda());
  CHECK(std::isnan(max(x).item<double>()));
  CHECK(std::isnan(min(x).item<double>()));
  CHECK(argmax(x).item<std::int64_t>() == 20'001);
}

TEST_CASE("scans along rows and columns match the CPU") {
  for (const Shape& shape : kMatrices) {
    for (const int axis : {0, 1}) {
      INFO("shape " << shape << " along " << axis);
      const auto sums = [=](const Tensors& x) { return cumsum(x[0], axis); };
      expect_as_on_cpu(sums, {varied(shape, int64)});
      expect_as_on_cpu(sums, {varied(shape)}, tolerance(float32));
      expect_as_on_cpu([=](const Tensors& x) { return cumprod(x[0] | 1, axis); },
                       {varied(shape, int64)});
    }
  }
  // The gradient is a recurrence, which the zero restarts.
  const Tensor factors = (1 + varied({3000}) / 100).at(2000).set(0);
  expect_with_gradient([](const Tensors& x) { return cumprod(x[0]); }, {factors});
}

TEST_CASE("a running product that fits is right although a run of its factors overflows") {
  // 1e-300, 1, 1e300, 1, and so on, from factors of which any two equal ones are beyond float64.
  const Tensor factors =
      tile(tensor({1e-300, 1e300, 1e300, 1e-300}, float64), {GENERATE(2, 9, 3000)});
  expect_as_on_cpu([](const Tensors& x) { return log(cumprod(x[0])); }, {factors}, 1e-9);
  const auto slopes = [](const Tensors& x) {
    return jvp([](const Tensor& at) { return log(cumprod(at)); }, x[0], x[0]).second;
  };
  expect_as_on_cpu(slopes, {tile(tensor({1e-200, 1e200, 1e200, 1e-200}, float64), {300})}, 1e-9);
}

TEST_CASE("softmax and its relatives match the CPU, forward and backward") {
  for (const Shape& shape : kMatrices) {
    for (const DType dtype : {float16, float32}) {
      INFO(dtype << " of shape " << shape);
      const Tensor x = varied(shape, dtype);
      expect_with_gradient([](const Tensors& at) { return softmax(at[0]); }, {x});
      expect_with_gradient([](const Tensors& at) { return log_softmax(at[0]); }, {x});
      expect_as_on_cpu([](const Tensors& at) { return logsumexp(at[0], -1); }, {x},
                       tolerance(dtype));
    }
  }
  const Tensor extremes = tensor(
      {{-INFINITY, -INFINITY}, {INFINITY, 0.F}, {NAN, 1.F}, {1e30F, 1e30F}, {-INFINITY, 2.F}});
  expect_as_on_cpu([](const Tensors& x) { return softmax(x[0]); }, {extremes});
  expect_as_on_cpu([](const Tensors& x) { return log_softmax(x[0]); }, {extremes}, 1e-6);
  expect_as_on_cpu([](const Tensors& x) { return logsumexp(x[0], -1); }, {extremes});
}

TEST_CASE("the norms match the CPU, forward and backward, far from zero too") {
  for (const Shape& shape : {Shape{2, 5001}, Shape{5, 1024}, Shape{150, 136}, Shape{700, 7}}) {
    for (const DType dtype : {float32, float64}) {
      INFO(dtype << " of shape " << shape);
      const Tensor x = varied(shape, dtype);
      const Tensor scale = varied({shape[1]}, dtype, 1);
      expect_with_gradient([](const Tensors& at) { return layer_norm(at[0], at[1], at[2], 1e-5); },
                           {x + 40'000, scale, varied({shape[1]}, dtype, 2)});
      expect_with_gradient([](const Tensors& at) { return rms_norm(at[0], at[1], 1e-5); },
                           {x, scale});
    }
  }
}

}  // namespace tendril::testing
