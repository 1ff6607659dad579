// How many kernels, launches and waits some work takes, at its real size.

#include <cstdint>
#include <functional>
#include <vector>

#include <tendril/nn.hpp>
#include <tendril/tendril.hpp>

#include "control.hpp"
#include "counting.hpp"
#include "cuda/gpu.hpp"
#include "cuda/simulation.hpp"
#include "support/catch.hpp"

namespace tendril::testing {
namespace {

Tensor mlp_loss(const Tensors& parameters, Tensor x, const Tensor& labels) {
  for (std::size_t i = 0; i < parameters.size(); i += 2) {
    x = matmul(i == 0 ? x : relu(x), parameters[i]) + parameters[i + 1];
  }
  return mean(crossentropy(x, labels));
}

Tensors mlp() {
  return {zeros({784, 256}, float32), zeros({256}, float32),     zeros({256, 256}, float32),
          zeros({256}, float32),      zeros({256, 10}, float32), zeros({10}, float32)};
}

}  // namespace

TEST_CASE_METHOD(Counting, "the counters agree with what reaches the emulated GPU") {
  const Tensor x = ones({3000}, float32);
  const emulation::Activity before = emulation::activity();
  const Counts counts = counts_of_one([&] { static_cast<void>(matmul(sort(x), x).item<float>()); });
  CHECK(counts.kernels == emulation::activity().computations - before.computations);
  CHECK(counts.launches == counts.kernels);
  CHECK(counts.waits == 1);
}

TEST_CASE_METHOD(Counting, "numbers travel with the arguments of a kernel") {
  const Tensor x = ones({1 << 20}, float32);
  const auto f = [](const Tensor& y) { return y * 0.5 + 1; };
  const double uploaded = metrics::metric("cuda::upload_bytes").total;
  CHECK(counts_of([&] { return f(x); }).kernels == 2);
  CHECK(metrics::metric("cuda::upload_bytes").total == uploaded);
  CHECK(counts_of([&, fused = jit(f)] { return fused(x); }).kernels == 1);
}

TEST_CASE_METHOD(Counting, "dropout takes at most 4 kernels, and 2 under jit") {
  const nn::Dropout dropout(0.1, Rngs(0));
  const Tensor x = ones({2, 128, 768}, float32);
  CHECK(counts_of([&] { return dropout(x); }).kernels <= 4);
  const auto fused = jit([&](const Tensor& y) { return dropout(y); });
  CHECK(counts_of([&] { return fused(x); }).kernels <= 2);
}

TEST_CASE_METHOD(Counting, "a stack of 500 tensors takes at most 5 kernels") {
  Tensors parts(500);
  for (Tensor& part : parts) {
    part = ones({3, 50}, float32);
  }
  const auto f = [axis = GENERATE(0, -1)](const Tensors& all) { return stack(all, axis); };
  CHECK(counts_of([&] { return f(parts); }).kernels <= 5);
  CHECK(counts_of([&, fused = jit(f)] { return fused(parts); }).kernels <= 5);
}

TEST_CASE_METHOD(Counting, "a step of Adam on 100 tensors takes at most 6 kernels") {
  const DType dtype = GENERATE(float32, bfloat16);
  std::vector<Param> model;
  std::vector<Param> gradient;
  for (int i = 0; i < 100; ++i) {
    model.emplace_back(ones({20 + i, 300}, dtype));
    gradient.emplace_back(ones({20 + i, 300}, dtype));
  }
  optim::Adam adam(model, {});
  const auto step = [&](const std::vector<Param>& given) { adam.update(model, given); };
  CHECK(counts_of([&] { step(gradient); }).kernels <= 6);
  CHECK(counts_of([&, fused = jit(step)] { fused(gradient); }).kernels <= 6);
}

TEST_CASE_METHOD(Counting,
                 "an MLP's step takes at most 30 kernels, and one graph of 20 under jit") {
  const Tensor x = ones({128, 784}, float32);
  const Tensor labels = arange(128) % 10;
  Tensors parameters = mlp();
  optim::SGD sgd(parameters, {.learning_rate = 0.01});
  const Counts eager =
      counts_of([&] { sgd.update(parameters, grad(mlp_loss)(parameters, x, labels)); });
  CHECK(eager.kernels <= 30);

  const auto descend = [](const Tensors& old, const Tensor& inputs, const Tensor& targets) {
    const auto [value, gradient] = value_and_grad(mlp_loss)(old, inputs, targets);
    const auto update = [](const Tensor& p, const Tensor& g) { return p - 0.01 * g; };
    return std::pair(value, tree::map(update, old, gradient));
  };
  // Written out, the update is two kernels for each of the six tensors, in place of one for all.
  const Counts by_hand = counts_of([&] { parameters = descend(parameters, x, labels).second; });
  CHECK(by_hand.kernels == eager.kernels + 11);

  const auto fused = jit(descend);
  const Counts counts = counts_of([&] { parameters = fused(parameters, x, labels).second; });
  CHECK(counts.kernels <= 20);
  CHECK(counts.launches == 1);
}

TEST_CASE_METHOD(Counting, "a million simulations under vmap are one kernel") {
  const Tensor rates = ones({4}, float32);
  const Tensor starts = ones({1'000'000, 2}, float32);
  const auto all =
      jit(vmap([](const Tensor& k, const Tensor& start) { return populations(k, start, 1000); },
               in_axes(none, 0)));
  const Counts counts = counts_of([&] { return all(rates, starts); });
  CHECK(counts.kernels == 1);
  CHECK(counts.waits == 0);
}

TEST_CASE_METHOD(Counting, "a strided download copies only its elements") {
  const Tensor x = ones({1000, 1000}, float32);
  const double before = metrics::metric("cuda::download_bytes").total;
  static_cast<void>(x(slice(), 7).to(cpu));
  CHECK(metrics::metric("cuda::download_bytes").total - before == 4000);
}

TEST_CASE_METHOD(Counting, "topk needs less memory than its input") {
  const auto [rows, length, count] = GENERATE(std::array{1, 1 << 24, 40}, std::array{4096, 2000, 8},
                                              std::array{1, 1 << 24, 100'000});
  const Tensor x = ones({rows, length}, float32);
  synchronize(cuda());
  const std::size_t before = emulation::allocated_bytes();
  static_cast<void>(topk(x, count));
  // Nothing is freed until the stream is waited for.
  CHECK(emulation::allocated_bytes() - before < std::size_t{4} * rows * length);
}

TEST_CASE_METHOD(Counting, "convolution in a half type multiplies in that type") {
  const Tensor x = ones({8, 32, 32, 16}, bfloat16);
  const Tensor weights = ones({3, 3, 16, 32}, bfloat16);
  const metrics::CounterWatch watch;
  CHECK(conv2d(x, weights).dtype() == bfloat16);
  watch.expect_changed("cuda::matmul");
  watch.expect_unchanged("cuda::astype");
}

}  // namespace tendril::testing
