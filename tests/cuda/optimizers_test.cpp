#include <tendril/metrics.hpp>

#include "../../examples/fashion_cnn/cnn.hpp"
#include "gpu.hpp"
#include "support/catch.hpp"
#include "support/expect.hpp"

namespace tendril::testing {

TEST_CASE("optimizers match the CPU on packed, misaligned and strided arrays") {
  for (const DType dtype : {bfloat16, float32, float64}) {
    for (const Slice& part : {slice(0, 5003), slice(1, 700), slice(none, none, 9), slice(0, 3)}) {
      const Op steps = [&](const Tensors& x) {
        Tensor w = x[0][part];
        const optim::Optimizer optimizers[] = {
            optim::SGD(w, {.weight_decay = 0.1, .clip_value = 2}),
            optim::SGD(w, {.momentum = 0.9, .nesterov = true, .clip_norm = 3}),
            optim::AdamW(w, {.learning_rate = 0.1, .clip_norm = 3}),
            optim::Adam(w, {.learning_rate = 0.1, .beta1 = 0})};
        for (const optim::Optimizer& optimizer : optimizers) {
          optimizer.update(w, x[1][part]);
          optimizer.update(w, x[0][part]);
        }
        return w;
      };
      expect_as_on_cpu(steps, {varied({5003}, dtype), varied({5003}, dtype, 1)},
                       4 * finfo(dtype).eps);
    }
  }
}

TEST_CASE(
    "the convolutional example learns as on the CPU, with no fallback and one wait for each "
    "gradient") {
  const auto train = [](Device device) {
    const DefaultDevice scope(device);
    const Tensor images = varied({6, 8, 8, 1}).to(device);
    const Tensor labels = arange(6) % 3;
    Cnn model({8, 8, 1}, 4, 3, Rngs(0));
    const optim::AdamW adam = make_optimizer(model, 0.01, 10);
    metrics::reset();
    Tensors losses;
    for (int step = 0; step < 5; ++step) {
      losses.push_back(train_step(model, adam, images, labels));
    }
    nn::eval(model);
    losses.push_back(loss(model, images, labels));
    return stack(losses);
  };
  const Tensor expected = train(cpu);
  const Tensor losses = train(cuda());
  CHECK(metrics::fallback_ops().empty());
  CHECK(metrics::counter("cuda::adam_update") == std::int64_t{5} * 10);
  CHECK(metrics::metric("cuda::download_bytes").samples == 5);
  expect_close(losses.to(cpu), expected, 1e-3);
  CHECK(expected[4].item<double>() < expected[0].item<double>() / 2);
}

}  // namespace tendril::testing
