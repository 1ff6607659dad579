#include "gpu.hpp"
#include "support/catch.hpp"
#include "support/op_checks.hpp"

namespace tendril::testing {
namespace {

/// Small whole numbers, whose products add up exactly in any order.
Tensor whole(const Shape& shape, DType dtype, std::uint64_t seed = 0) {
  return varied(shape, int32, seed).astype(dtype);
}

using Layout = Tensor (*)(const Tensor&);

const std::array<Layout, 6> kLayouts{
    [](const Tensor& x) { return x; },
    [](const Tensor& x) { return matrix_transpose(contiguous(matrix_transpose(x))); },
    [](const Tensor& x) { return concat({x, x}, -1)(ellipsis, slice(1, x.shape()[-1] + 1)); },
    [](const Tensor& x) { return flip(x, 0); },
    [](const Tensor& x) { return swapaxes(contiguous(swapaxes(x, 0, -2)), 0, -2); },
    [](const Tensor& x) { return broadcast_to(x(ellipsis, slice(0, 1), slice()), x.shape()); },
};

}  // namespace

TEST_CASE("products match the CPU for every layout of either operand") {
  const std::vector<Shapes> calls{{{19, 33}, {33, 17}},      {{1, 9}, {9, 4}},
                                  {{5, 9}, {9, 1}},          {{5, 1}, {1, 4}},
                                  {{3, 5, 6}, {6, 4}},       {{3, 1, 6}, {6, 4}},
                                  {{5, 6}, {3, 6, 4}},       {{3, 5, 6}, {3, 6, 4}},
                                  {{2, 1, 5, 6}, {3, 6, 4}}, {{2, 3, 5, 6}, {2, 3, 6, 4}}};
  for (const Shapes& shapes : calls) {
    for (const DType dtype : {int16, float32}) {
      for (std::size_t left = 0; left < kLayouts.size(); ++left) {
        for (std::size_t right = 0; right < kLayouts.size(); ++right) {
          INFO(dtype << " " << shapes[0] << " by " << shapes[1] << " in layouts " << left << ", "
                     << right);
          expect_as_on_cpu(
              [&](const Tensors& x) { return matmul(kLayouts[left](x[0]), kLayouts[right](x[1])); },
              {whole(shapes[0], dtype), whole(shapes[1], dtype, 1)});
        }
      }
    }
  }
}

TEST_CASE("half products add in float32, and float32 ones keep all their bits") {
  const auto product = [](const Tensors& x) { return matmul(x[0], x[1]); };
  for (const DType dtype : {float16, bfloat16, float64}) {
    INFO(dtype);
    expect_as_on_cpu(product, {ones({16, 5000}, dtype), ones({5000, 16}, dtype)});
    expect_as_on_cpu(product, {whole({64, 96}, dtype), whole({96, 40}, dtype, 1)});
  }
  expect_as_on_cpu(product, {varied({64, 64}), eye(64)});
}

TEST_CASE("a convolution and its gradients run as products") {
  const Op convolve = [](const Tensors& x) {
    return conv2d(x[0], x[1], {.stride = {2, 1}, .padding = Padding::same(), .groups = 2});
  };
  const Tensors x{whole({3, 9, 10, 8}, float32), whole({3, 3, 4, 16}, float32, 1)};
  const metrics::CounterWatch watch;
  expect_as_on_cpu(convolve, x);
  expect_as_on_cpu([&](const Tensors& at) { return pulled(convolve, at); }, x);
  watch.expect_changed("cuda::matmul");
}

}  // namespace tendril::testing
