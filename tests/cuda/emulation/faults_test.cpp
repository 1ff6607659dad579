// The emulation is worth having only if it notices what a GPU would get wrong.

#include <algorithm>
#include <cmath>
#include <numeric>

#include <tendril/error.hpp>

#include "control.hpp"
#include "planted.hpp"
#include "support/catch.hpp"

namespace emulation {
namespace {

constexpr int kCount = 3 * kPlantedRun;

std::vector<float> run(Fault fault, Order order = Order::forwards) {
  std::vector<float> numbers(kCount);
  std::iota(numbers.begin(), numbers.end(), 0.F);
  set_order(order);
  struct Restore {
    ~Restore() { set_order(Order::alternating); }
  } const restore;
  return rotate_runs(numbers, fault);
}

std::vector<float> expected() {
  std::vector<float> numbers(kCount);
  std::iota(numbers.begin(), numbers.end(), 0.F);
  for (auto first = numbers.begin(); first != numbers.end(); first += kPlantedRun) {
    std::rotate(first, first + kPlantedRun - 1, first + kPlantedRun);
  }
  return numbers;
}

}  // namespace

TEST_CASE("a missing barrier gives wrong results in either order of threads") {
  for (const Order order : {Order::forwards, Order::backwards}) {
    CHECK(run(Fault::none, order) == expected());
    CHECK(run(Fault::missing_barrier, order) != expected());
    CHECK(run(Fault::missing_second_barrier, order) != expected());
  }
}

TEST_CASE("a barrier or a shuffle that only some threads reach is an error") {
  using tendril::testing::check_throws;
  check_throws<tendril::DeviceError>([] { return run(Fault::divergent_barrier); },
                                     {"cudaErrorLaunchFailure", "__syncthreads"});
  check_throws<tendril::DeviceError>([] { return run(Fault::divergent_shuffle); }, {"shuffle"});
}

TEST_CASE("an element that is never written is NaN") {
  CHECK(std::isnan(run(Fault::skips_an_element).back()));
}

// These end the process, so CTest runs each alone and looks for the sanitizer's report.

TEST_CASE("reads_past_the_end", "[.]") { run(Fault::reads_past_the_end); }
TEST_CASE("overruns_shared_memory", "[.]") { run(Fault::overruns_shared_memory); }
TEST_CASE("misaligned_pack", "[.]") { run(Fault::misaligned_pack); }

}  // namespace emulation
