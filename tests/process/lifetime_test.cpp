#include <atomic>
#include <cstdlib>
#include <thread>

#include <tendril/nn.hpp>

#include "child.hpp"
#include "support/catch.hpp"
#include "support/thread_count.hpp"
#include "trainer.hpp"

namespace tendril::testing {
namespace {

/// Uses every pool of threads: Tendril's own, and those of oneDNN, BLAS and LAPACK.
bool does_parallel_work() {
  const auto squares = [](DType dtype) {
    return allclose(matmul(ones({1100, 1100}, dtype), ones({1100, 1100}, dtype)), 1100);
  };
  return sum(ones({1 << 20}) + 1).item<int>() == 2 << 20 && squares(float32) && squares(float64) &&
         allclose(conv2d(ones({4, 32, 32, 16}), ones({3, 3, 16, 16})), 3 * 3 * 16) &&
         allclose(linalg::solve(2 * eye(400), ones({400, 400})), 0.5);
}

TEST_CASE("a child forked after parallel work does the same work, and so does its parent") {
  const ThreadCount threads(3);
  REQUIRE(does_parallel_work());
  CHECK(succeeds_in_child(does_parallel_work));
  CHECK(does_parallel_work());
}

TEST_CASE("a child can train although its parent's other thread was in the library") {
  std::atomic<bool> is_done = false;
  std::thread busy([&] {
    while (!is_done) {
      static_cast<void>(empty({100'000}));
    }
  });
  for (int round = 0; round < 10; ++round) {
    CHECK(succeeds_in_child([] {
      const Trainer trainer;
      const bool works = bool(trainer.step(ones({10'000, 4})) > 0);
      // A leak checker would report what the thread that was not forked held.
      std::_Exit(works ? 0 : 1);
      return works;
    }));
  }
  is_done = true;
  busy.join();
}

TEST_CASE("tensors, models and recordings may be used and destroyed while the process exits") {
  struct Late {
    Trainer trainer;
    Tensor large = ones({1 << 20});

    ~Late() {  // NOLINT(bugprone-exception-escape): that would fail the test, as it should.
      const Tensor total = sum(grad([](const Tensor& x) { return sum(x * x); })(large));
      if (total.item<int>() != 2 << 20 || !(trainer.step(trainer.batch) > 0)) {
        std::_Exit(1);
      }
    }
  };
  CHECK(succeeds_in_child([] {
    static const Late late;
    static const auto step = jit([](const Tensor& x) { return late.trainer.step(x); });
    static thread_local const Tensor kept = step(late.trainer.batch);
    return bool(kept > 0);
  }));
}

}  // namespace
}  // namespace tendril::testing
