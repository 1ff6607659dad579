// Attention and its cotangents, at sizes that cross the tiles, the chunks and the slabs.

#include <cmath>

#include <tendril/nn/attention.hpp>
#include <tendril/transforms/vjp.hpp>

#include "gpu.hpp"
#include "support/catch.hpp"

namespace tendril::testing {
namespace {

/// q, k, v and biases of these shapes.
Tensors inputs_of(const Shapes& shapes, DType dtype = float32) {
  Tensors x;
  for (const Shape& shape : shapes) {
    x.push_back(varied(shape, dtype, x.size()) * 0.5);
  }
  return x;
}

/// Of q, k, v, any biases and perhaps a mask.
Tensor attend(const Tensors& x, bool causal) {
  nn::AttentionOptions options{.causal = causal};
  for (std::size_t i = 3; i < x.size(); ++i) {
    if (x[i].dtype() == bool_) {
      options.mask = x[i];
    } else {
      options.biases.push_back(x[i]);
    }
  }
  return nn::attention(x[0], x[1], x[2], options);
}

/// Checks the result and the cotangents, end to end, and that the two kernels gave them.
void expect_with_cotangents(const Tensors& x, bool causal = false) {
  const auto both = [causal](const Tensors& at) {
    const auto [result, pullback] =
        vjp([causal](const Tensors& y) { return attend(y, causal); }, at);
    Tensors all = pullback(varied(result.shape(), result.dtype(), 9).to(result.device()) * 0.25);
    all.push_back(result);
    return concat(all, none).astype(result.dtype());
  };
  const DType dtype = x[0].dtype();
  const metrics::CounterWatch watch;
  expect_as_on_cpu(both, x, finfo(dtype).eps * (itemsize(dtype) == 2 ? 1 : 16));
  watch.expect_changed("cuda::attention");
  watch.expect_changed("cuda::attention_backward");
  watch.expect_unchanged("cuda::matmul");
}

}  // namespace

TEST_CASE("attention matches the CPU in each dtype, with grouped heads, a bias and masks") {
  for (const DType dtype : {float16, bfloat16, float32, float64}) {
    INFO(dtype);
    Tensors x = inputs_of({{70, 2, 5}, {75, 1, 5}, {75, 1, 3}, {70, 75}}, dtype);
    x.push_back(varied({75}, bool_));
    expect_with_cotangents(x, true);
  }
}

TEST_CASE("attention matches the CPU at widths beyond a chunk and a slab, and at width 0") {
  expect_with_cotangents(inputs_of({{5, 1, 133}, {40, 1, 133}, {40, 1, 17}}));
  expect_with_cotangents(inputs_of({{40, 1, 3}, {5, 1, 3}, {5, 1, 133}}));
  expect_with_cotangents(inputs_of({{5, 1, 70}, {20, 1, 70}, {20, 1, 67}}, float64));
  expect_with_cotangents(inputs_of({{5, 1, 0}, {6, 1, 0}, {6, 1, 2}, {5, 6}}));
}

TEST_CASE("attention on tensor cores matches the CPU at each width of its tiles, and beyond") {
  for (const int width : {8, 40, 128, 136}) {
    INFO(width);
    const DType dtype = width == 40 ? float16 : bfloat16;
    expect_with_cotangents(inputs_of({{66, 1, width}, {70, 1, width}, {70, 1, width}}, dtype),
                           width == 40);
  }
}

TEST_CASE("attention on tensor cores takes the Evoformer's mask and pair bias") {
  Tensors x = inputs_of({{3, 70, 2, 8}, {3, 70, 2, 8}, {3, 70, 2, 8}, {1, 2, 70, 70}}, bfloat16);
  // The last row of the alignment hides all its keys.
  x.push_back(varied({3, 1, 1, 70}, bool_).at(2).set(false));
  expect_with_cotangents(x);
}

TEST_CASE("a bias's cotangent is summed along any of the scores' axes") {
  for (int axes = 0; axes < 16; ++axes) {
    Shape bias{3, 2, 6, 7};
    for (int axis = 0; axis < 4; ++axis) {
      bias[axis] = ((axes >> axis) & 1) != 0 ? bias[axis] : 1;
    }
    INFO(bias);
    expect_with_cotangents(inputs_of({{3, 6, 2, 8}, {3, 7, 2, 8}, {3, 7, 2, 2}, bias}));
  }
  INFO("over several tiles of queries, with biases of other dtypes");
  Tensors x = inputs_of({{130, 1, 4}, {66, 1, 4}, {66, 1, 4}, {66}, {130, 66}}, bfloat16);
  x[3] = x[3].astype(float32);
  x[4] = x[4].astype(float64);
  expect_with_cotangents(x);
}

TEST_CASE("attention skips hidden tiles, and gives 0 to queries that see no key") {
  const Tensor key = arange(200);
  const Tensor query = reshape(arange(3), {3, 1});
  for (const Tensor& mask : {key > 190, key < 0, (key < 3) | (key == 150), key < query * 40}) {
    Tensors x = inputs_of({{3, 1, 4}, {200, 1, 4}, {200, 1, 4}});
    x.push_back(mask);
    expect_with_cotangents(x);
    x.back() = where(mask, 1.5, -INFINITY);
    expect_with_cotangents(x);
  }
  expect_with_cotangents(inputs_of({{140, 1, 4}, {9, 1, 4}, {9, 1, 4}}), true);
}

TEST_CASE("attention walks more tasks than a grid has blocks") {
  const Tensors x = inputs_of({{70, 2, 2, 2}, {70, 3, 2, 2}, {70, 3, 2, 2}, {70, 2, 1, 3}});
  expect_with_cotangents(x);
}

TEST_CASE("attention passes a NaN to its own query alone") {
  Tensors x = inputs_of({{6, 1, 4}, {70, 1, 4}, {70, 1, 4}, {6, 70}});
  x[3] = x[3].at(2, 66).set(NAN);
  expect_as_on_cpu([](const Tensors& at) { return attend(at, false); }, x, 1e-6);
}

TEST_CASE("attention on the GPU keeps within twice the memory of its inputs and outputs") {
  Tensors x = inputs_of({{4, 130, 1, 4}, {4, 130, 1, 4}, {4, 130, 1, 4}, {130}}, bfloat16);
  std::int64_t input_bytes = 0;
  for (Tensor& input : x) {
    input = input.to(cuda());
    input_bytes += 2 * input.size();
  }
  const metrics::PeakMemory peak(cuda());
  const auto [result, pullback] = vjp([](const Tensors& y) { return attend(y, true); }, x);
  static_cast<void>(pullback(result));
  const std::int64_t output_bytes = 2 * result.size() + input_bytes;
  CHECK(peak.bytes() >= output_bytes);
  CHECK(peak.bytes() - output_bytes <= 2 * (input_bytes + output_bytes));
}

}  // namespace tendril::testing
