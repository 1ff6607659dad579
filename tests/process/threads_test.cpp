// What threads may share, used hard enough for ThreadSanitizer to see a race.

#include <concepts>
#include <future>
#include <latch>
#include <vector>

#include <tendril/nn.hpp>

#include "support/catch.hpp"
#include "support/thread_count.hpp"
#include "trainer.hpp"

namespace tendril::testing {
namespace {

/// Checks `holds(round)` for many rounds on several threads at once.
template <std::predicate<int> Holds>
void check_on_threads(const Holds& holds) {
  constexpr int kThreads = 4;
  std::latch start(kThreads);
  std::vector<std::future<int>> failures(kThreads);
  for (std::future<int>& each : failures) {
    each = std::async(std::launch::async, [&] {
      start.arrive_and_wait();
      int count = 0;
      for (int round = 0; round < 60; ++round) {
        count += holds(round) ? 0 : 1;
      }
      return count;
    });
  }
  for (std::future<int>& each : failures) {
    CHECK(each.get() == 0);
  }
}

TEST_CASE("threads share a tensor, whose memory none of them reuses") {
  const ThreadCount threads(2);
  const Tensor shared = ones({GENERATE(4, 100'000)});
  check_on_threads([&](int round) {
    Tensor own = shared;
    own += round;
    const Tensor view = flip(shared).at(0).set(round);
    return allclose(own, round + 1) && view[0].item<int>() == round && allclose(shared, 1);
  });
}

TEST_CASE("threads free each other's tensors through a shared Variable") {
  const Cache cell(zeros({3}));
  check_on_threads([&](int round) {
    cell.set(full({1 + 300 * round}, round));
    const Tensor seen = cell.value();
    return bool(min(seen) == max(seen));
  });
}

TEST_CASE("threads train one model with one optimizer, eagerly and through one jitted step") {
  const Trainer trainer;
  const Tensor first = Trainer::loss(trainer.model, trainer.batch);
  const auto step = jit([&](const Tensor& x) { return trainer.step(x); });
  check_on_threads([&](int round) {
    return bool(isfinite(round % 2 == 0 ? step(trainer.batch) : trainer.step(trainer.batch)));
  });
  CHECK(Trainer::loss(trainer.model, trainer.batch).item<double>() < first.item<double>() / 2);
}

TEST_CASE("threads share a jitted function whose cache is too small for their shapes") {
  const auto slopes = jit(vmap(grad([](const Tensor& x) { return x * x + x; })), {.capacity = 2});
  check_on_threads([&](int round) {
    if (round % 16 == 15) {
      slopes.clear_cache();
    }
    return allclose(slopes(full({1 + round % 5}, 3.0)), 7);
  });
}

TEST_CASE("threads share a pullback and the metrics") {
  const auto pullback = vjp([](const Tensor& x) { return x * x; }, full({5}, 3.0)).second;
  check_on_threads([&](int round) {
    const metrics::PeakMemory peak;
    return allclose(pullback(full({5}, 1.0 * round)), 6 * round) && peak.bytes() > 0 &&
           !metrics::report().empty();
  });
}

}  // namespace
}  // namespace tendril::testing
