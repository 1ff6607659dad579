#include "training.hpp"

#include <cmath>

#include <tendril/transforms/jit.hpp>

#include "gpu.hpp"
#include "support/catch.hpp"
#include "support/expect.hpp"
#include "support/op_checks.hpp"

namespace tendril::testing {

TEST_CASE("an MLP learns as on the CPU, with no fallback and one number read for each step") {
  MlpTraining on_cpu(cpu);
  MlpTraining on_gpu(cuda());
  metrics::reset();
  Tensors losses;
  Tensors expected;
  for (int step = 0; step < 20; ++step) {
    losses.push_back(on_gpu.step());
    expected.push_back(on_cpu.step());
  }
  CHECK(metrics::fallback_ops().empty());
  CHECK(metrics::counter("cuda::matmul") == 20 * std::int64_t{5});
  CHECK(metrics::all_metrics("cuda::upload_bytes").empty());
  // It tells whether an element that relu left out has put a NaN into the gradient.
  CHECK(metrics::metric("cuda::download_bytes").samples == 20);
  expect_close(stack(losses).to(cpu), stack(expected), 1e-4);
  CHECK(losses.back().item<double>() < losses.front().item<double>() / 2);
  CHECK(metrics::metric("cuda::download_bytes").samples == 20 + 3);
}

TEST_CASE("a recorded gradient replays on the GPU") {
  const Op layer = [](const Tensors& x) { return softmax(tanh(matmul(x[0], x[1]) * 0.1 + 1) * 2); };
  const Op recorded = jit([&](const Tensors& x) { return pulled(layer, x); });
  for (const std::uint64_t seed : {0, 2}) {
    expect_as_on_cpu(recorded, {varied({8, 12}, float32, seed), varied({12, 16}, float32, 1)},
                     1e-5);
  }
}

TEST_CASE("a convolutional block with pooling, batch statistics and dropout stays on the GPU") {
  const Tensor key = random::key(1);
  const Op block = [&](const Tensors& x) {
    Tensor y = conv2d(x[0], x[1], {.padding = 1});
    y = (y - mean(y, {0, 1, 2})) / sqrt(var(y, {0, 1, 2}) + 1e-5);
    y = where(random::bernoulli(key.to(y.device()), 0.8, y.shape()), gelu(y) / 0.8, 0);
    return avg_pool2d(max_pool2d(y, 3, {.stride = 2, .padding = 1}), 2);
  };
  const Tensors x{varied({2, 8, 8, 3}), varied({3, 3, 3, 8}, float32, 1)};
  expect_as_on_cpu(block, x, 1e-5);
  expect_as_on_cpu([&](const Tensors& at) { return pulled(block, at); }, x, 1e-4);
}

TEST_CASE("a decoder block with an embedding and a cache stays on the GPU") {
  const Tensor tokens = tensor({{3, 1, 3, 7}, {0, 3, 9, 9}});
  const Op block = [&](const Tensors& x) {
    const Device device = x[0].device();
    const Tensor embedded = layer_norm(x[0][tokens.to(device)], 1, 0, 1e-5);
    const Tensor cache = x[1].at(slice(), slice(2, 6)).set(embedded);
    const Tensor visible = tril(ones({4, 6}, bool_), 2).to(device);
    const Tensor scores = where(visible, einsum("bqd,bkd->bqk", embedded, cache) / 4, -INFINITY);
    const Tensor logits = matmul(matmul(softmax(scores), cache), transpose(x[0]));
    return crossentropy(logits, tokens.to(device));
  };
  const Tensors x{varied({10, 16}) / 4, varied({2, 6, 16}, float32, 1) / 4};
  expect_as_on_cpu(block, x, 1e-5);
  expect_as_on_cpu([&](const Tensors& at) { return pulled(block, at); }, x, 1e-4);
}

}  // namespace tendril::testing
