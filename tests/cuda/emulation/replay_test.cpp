#include <tendril/tendril.hpp>

#include "control.hpp"
#include "cuda/gpu.hpp"
#include "support/catch.hpp"

namespace tendril::testing {

TEST_CASE("a loop of jitted steps settles on graphs that it launches without a capture") {
  emulation::reuse_memory(true);
  const auto next = [](const Tensor& w, const Tensor& x) { return tanh(matmul(x, w) + 1) * 0.5; };
  const auto fused = jit(next);
  const Tensor w = (varied({48, 48}) / 16).to(cuda());
  Tensor x = varied({40, 48}).to(cuda());
  Tensor expected = x;
  const auto take_steps = [&] {
    for (int step = 0; step < 6; ++step) {
      x = fused(w, x);
    }
  };
  take_steps();
  const emulation::Activity before = emulation::activity();
  take_steps();
  CHECK(emulation::activity().graphs == before.graphs + 6);
  CHECK(emulation::activity().computations == before.computations);
  CHECK(emulation::activity().waits == before.waits);
  emulation::reuse_memory(false);

  for (int step = 0; step < 12; ++step) {
    expected = next(w, expected);
  }
  CHECK(all(x == expected).item<bool>());
}

TEST_CASE("a program that waits in the middle is no graph") {
  const auto fused =
      jit([](const Tensor& x) { return exp(sort(exp(sort(x)).to(cpu).to(cuda()))); });
  const Tensor x = varied({30}).to(cuda());
  const std::int64_t graphs = emulation::activity().graphs;
  for (int call = 0; call < 3; ++call) {
    CHECK(all(fused(x) == exp(exp(sort(x)))).item<bool>());
  }
  CHECK(emulation::activity().graphs == graphs);
}

// tests/cuda/CMakeLists.txt runs this one with TENDRIL_NVRTC naming a file that is not there.
TEST_CASE("without NVRTC the unfused kernels run", "[.]") {
  const auto fused = jit([](const Tensor& x) { return x * 0.5 + 1; });
  const metrics::CounterWatch watch;
  expect_as_on_cpu(
      [&](const Tensors& x) { return x[0].device() == cpu ? x[0] / 2 + 1 : fused(x[0]); },
      {varied({100})});
  watch.expect_changed("cuda::multiply");
  watch.expect_unchanged("jit::kernels");
}

}  // namespace tendril::testing
