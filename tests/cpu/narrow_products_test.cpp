// Products that read half-precision or 8-bit weights as they are, against those in float64.

#include <cmath>
#include <cstdint>
#include <utility>

#include <tendril/core.hpp>
#include <tendril/ops/quantized.hpp>

#include "support/catch.hpp"
#include "support/instruction_sets.hpp"
#include "support/thread_count.hpp"

namespace tendril {
namespace {

using testing::for_each_instruction_set;

Tensor normal(int seed, const Shape& shape, DType dtype = float32) {
  return random::normal(random::key(seed), shape).astype(dtype);
}

Tensor by_columns(const Tensor& x) { return matrix_transpose(contiguous(matrix_transpose(x))); }

/// The largest error, as a share of the sum of the magnitudes of each result's terms.
double error_of(const Tensor& product, const Tensor& a, const Tensor& b) {
  const Tensor left = a.astype(float64);
  const Tensor right = b.astype(float64);
  REQUIRE(product.shape() == matmul(left, right).shape());
  return max(abs(product.astype(float64) - matmul(left, right)) / matmul(abs(left), abs(right)))
      .item<double>();
}

}  // namespace

TEST_CASE("float32 by halves keeps float32's accuracy, on either side and in either layout") {
  const DType half = GENERATE(float16, bfloat16);
  const testing::ThreadCount threads(3);
  for (const Shape& size : {Shape{301, 259}, Shape{2100, 35}, Shape{9, 4099}, Shape{20'000, 1}}) {
    const Tensor weights = normal(1, size, half);
    for (const std::int64_t rows : {1, 2, 5, 8, 9, 50}) {
      INFO(half << " " << size << ", rows: " << rows);
      const Tensor x = normal(2, {rows, size[0]});
      for_each_instruction_set([&] {
        for (const Tensor& w :
             {weights, by_columns(weights), flip(weights, 0), flip(by_columns(weights), 1)}) {
          CHECK(matmul(x, w).dtype() == float32);
          CHECK(error_of(matmul(x, w), x, w) < 1e-6);
          CHECK(error_of(matmul(by_columns(x), w), x, w) < 1e-6);
          CHECK(error_of(transpose(matmul(transpose(w), transpose(x))), x, w) < 1e-6);
        }
      });
    }
  }
}

TEST_CASE("a product of halves adds in float32 and rounds once") {
  const DType half = GENERATE(float16, bfloat16);
  // Sums of these small integers are exact in float32, and not in a half type.
  const auto integers = [&](int seed, const Shape& shape) {
    return round(3 * normal(seed, shape)).astype(half);
  };
  for (const auto& [left, right] :
       {std::pair(Shape{1, 700}, Shape{700, 130}), std::pair(Shape{3, 40, 700}, Shape{700, 130}),
        std::pair(Shape{2, 3, 200}, Shape{2, 200, 99}),
        std::pair(Shape{2, 300, 200}, Shape{200, 2})}) {
    const Tensor a = integers(1, left);
    const Tensor b = integers(2, right);
    const Tensor expected = matmul(a.astype(float64), b.astype(float64)).astype(half);
    for_each_instruction_set([&] {
      CHECK(all(matmul(a, b) == expected).item<bool>());
      CHECK(all(matmul(by_columns(a), by_columns(b)) == expected).item<bool>());
    });
  }
}

TEST_CASE("subnormal, infinite and NaN halves reach a product") {
  const DType half = GENERATE(float16, bfloat16);
  const double tiny = half == float16 ? 0x1p-24 : 0x1p-130;
  const Tensor weights =
      zeros({400, 400}, half).at(7, slice(0, 3)).set(tensor({tiny, -HUGE_VAL, std::nan("")}, half));
  for (const std::int64_t rows : {1, 32}) {
    for_each_instruction_set([&] {
      for (const Tensor& w : {weights, by_columns(weights)}) {
        const Tensor y = matmul(full({rows, 400}, 1024, half), w)[-1];
        CHECK(y[0].item<double>() == tiny * 1024);
        CHECK(y[1].item<double>() == -HUGE_VAL);
        CHECK(std::isnan(y[2].item<double>()));
        CHECK(y[3].item<double>() == 0);
      }
    });
  }
}

TEST_CASE("a product with 8-bit codes is that with the weights they stand for") {
  const DType dtype = GENERATE(float32, bfloat16, float16);
  const testing::ThreadCount threads(3);
  for (const Shape& size : {Shape{259, 320}, Shape{35, 2100}, Shape{30'001, 9}, Shape{1, 9000}}) {
    const Tensor codes = random::randint(random::key(0), size, -128, 128).astype(int8);
    const Tensor scales = normal(1, {size[0], (size[1] + 63) / 64}, dtype);
    const Tensor weights =
        transpose(codes * take(scales.astype(float64), floor_divide(arange(size[1]), 64), 1));
    for (const std::int64_t rows : {1, 3, 16, 17}) {
      INFO(dtype << " " << size << ", rows: " << rows);
      // No magnitude is far below the largest of its group, by which the error is bounded.
      const Tensor x =
          sign(normal(2, {rows, size[1]})) * (1 + random::uniform(random::key(3), {rows, size[1]}));
      for_each_instruction_set([&] {
        CHECK(error_of(detail::quantized_matmul(x, codes, scales), x, weights) < 0x1p-13);
      });
    }
  }
}

TEST_CASE("the extremes of codes and activations do not saturate a dot product") {
  for_each_instruction_set([] {
    for (const int code : {127, -128}) {
      for (const double value : {1.0, -1.0, 1e35, 1e-35, 0.0}) {
        const Tensor y = detail::quantized_matmul(
            full({128}, value, float32), full({99, 128}, code, int8), ones({99, 2}) / 1024);
        CHECK(max(abs(y.astype(float64) - value * code / 8)).item<double>() <=
              std::abs(value) * 1e-4);
      }
    }
  });
}

TEST_CASE("an outlier does not drown the other activations of a quantised product") {
  const Tensor x = normal(0, {1, 128}).at(0, 0).set(3000);
  const Tensor codes =
      random::randint(random::key(0), {99, 128}, -127, 128).astype(int8).at(slice(), 0).set(0);
  for_each_instruction_set([&] {
    CHECK(error_of(detail::quantized_matmul(x, codes, ones({99, 2})), x, transpose(codes)) < 1e-6);
  });
}

TEST_CASE("an activation that is not finite spoils its own row of a quantised product") {
  const Tensor x =
      ones({3, 128}).at(slice(0, 2), 70).set(tensor({std::nan(""), HUGE_VAL}, float32));
  for_each_instruction_set([&] {
    const Tensor y = detail::quantized_matmul(x, ones({99, 128}, int8), ones({99, 2}));
    CHECK(all(isnan(y[0])).item<bool>());
    CHECK(all(y[1] == HUGE_VAL).item<bool>());
    CHECK(all(y[2] == 128).item<bool>());
  });
}

}  // namespace tendril
