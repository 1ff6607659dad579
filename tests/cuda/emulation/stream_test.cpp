#include <tuple>
#include <vector>

#include <tendril/transforms/grad.hpp>

#include "control.hpp"
#include "cuda/gpu.hpp"
#include "cuda/training.hpp"
#include "support/catch.hpp"

namespace tendril::testing {

TEST_CASE("a gradient through ops that select waits for the GPU once") {
  MlpTraining training(cuda());
  const auto waits_of = [](const auto& work) {
    synchronize(cuda());
    const auto before = emulation::activity().waits;
    static_cast<void>(work());
    return emulation::activity().waits - before;
  };
  const Tensor loss = training.step();
  const Tensor first = tensor(0).to(cuda());
  CHECK(waits_of([&] { return training.step(); }) ==
        waits_of([&] { return take(loss, first).item<double>(); }));

  const auto root = [](const Tensor& x) { return sum(where(x > 0, sqrt(x), 0)); };
  CHECK(grad(root)(tensor({0.f, 4.f}).to(cuda())).to_vector<float>() == std::vector{0.f, 0.25f});
}

TEST_CASE("other training steps queue their work and never wait for the GPU") {
  Tensor weights = ones({4, 4}).to(cuda());
  const auto smooth = value_and_grad([](const Tensor& w) { return sum(tanh(matmul(w, w))); });
  synchronize(cuda());
  const emulation::Activity before = emulation::activity();
  Tensor loss;
  for (int step = 0; step < 3; ++step) {
    Tensor gradient;
    std::tie(loss, gradient) = smooth(weights);
    weights -= 0.01 * gradient;
  }
  CHECK(emulation::activity().waits == before.waits);
  CHECK(static_cast<std::int64_t>(emulation::queued_work()) >
        emulation::activity().launches - before.launches);

  CHECK(loss.item<double>() > 0);
  CHECK(emulation::activity().waits > before.waits);
  CHECK(emulation::queued_work() == 0);
}

TEST_CASE("an upload waits for nothing, and its source may change at once") {
  synchronize(cuda());
  const std::int64_t waits = emulation::activity().waits;
  Tensor host = ones({1000});
  const Tensor there = host.to(cuda());
  host = std::move(host) * 2;
  CHECK(emulation::activity().waits == waits);
  CHECK(sum(there).item<double>() == 1000);
}

TEST_CASE("a training loop's memory is flat") {
  MlpTraining training(cuda());
  const auto after_steps = [&](int steps) {
    for (int step = 0; step < steps; ++step) {
      static_cast<void>(training.step());
    }
    synchronize(cuda());
    return emulation::allocated_bytes();
  };
  const std::size_t settled = after_steps(2);
  CHECK(after_steps(10) == settled);
}

}  // namespace tendril::testing
