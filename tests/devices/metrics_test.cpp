#include <iostream>
#include <sstream>
#include <thread>

#include <tendril/core.hpp>

#include "base/counters.hpp"
#include "base/pool.hpp"
#include "cpu/runtime/parallel.hpp"
#include "support/captured_stream.hpp"
#include "support/catch.hpp"
#include "support/deferred_device.hpp"
#include "support/thread_count.hpp"

namespace td = tendril;
namespace metrics = td::metrics;
using namespace td::testing;
using td::Tensor;

namespace {

using Counters = std::vector<metrics::Counter>;

constexpr std::int64_t kMebibyte = 1 << 20;

/// With its header it fills a block of one mebibyte.
Tensor one_block() { return td::ones({kMebibyte / 4 - 64}); }

class Policy {
 public:
  explicit Policy(metrics::Fallback policy) { metrics::set_fallback_policy(policy); }
  Policy(const Policy&) = delete;
  Policy& operator=(const Policy&) = delete;
  ~Policy() { metrics::set_fallback_policy(previous_); }

 private:
  metrics::Fallback previous_ = metrics::fallback_policy();
};

}  // namespace

TEST_CASE("transfers and allocations are sampled in bytes and in seconds") {
  const td::Device device = deferred_device();
  metrics::reset();
  const Tensor small = td::ones({3}).to(device);
  const Tensor large = td::ones({100}, td::float64).to(device);
  static_cast<void>(large.to(td::cpu));

  const metrics::Metric uploads = metrics::metric("deferred::upload_bytes");
  CHECK(uploads.samples == 2);
  CHECK(uploads.total == 812);
  CHECK(uploads.min == 12);
  CHECK(uploads.max == 800);
  CHECK(metrics::metric("deferred::download_bytes").total == 800);
  CHECK(metrics::metric("deferred::allocate_bytes").total == 812);
  CHECK(metrics::metric("deferred::upload_seconds").samples == 2);
  CHECK(metrics::metric("deferred::download_seconds").samples == 1);
  CHECK(metrics::metric("deferred::allocate_seconds").samples == 2);
  CHECK(metrics::all_metrics("deferred::*load_*").size() == 4);
  metrics::reset();
  CHECK(metrics::all_metrics().empty());
  CHECK(metrics::metric("deferred::upload_bytes").percentile(50) == 0);
}

TEST_CASE("percentiles are of the last 1024 samples, and the other figures of all") {
  metrics::reset();
  for (int i = 100; i > 0; --i) {
    td::detail::add_sample("test", "few_bytes", i);
  }
  const metrics::Metric few = metrics::metric("test::few_bytes");
  CHECK(few.percentile(0) == 1);
  CHECK(few.percentile(50) == 50);
  CHECK(few.percentile(99.5) == 100);
  check_throws<td::ValueError>([&] { return few.percentile(101); }, {"percentile", "101"});

  for (int i = 1; i <= 3000; ++i) {
    td::detail::add_sample("test", "many_bytes", i);
  }
  const metrics::Metric many = metrics::metric("test::many_bytes");
  CHECK(many.samples == 3000);
  CHECK(many.total == 3000 * 3001 / 2.0);
  CHECK(many.min == 1);
  CHECK(many.percentile(0) == 3000 - 1023);
}

TEST_CASE("a device's peak memory outlasts its tensors until a reset") {
  const td::Device device = deferred_device(1);
  metrics::reset();
  const std::int64_t before = metrics::memory(device).bytes;
  const metrics::PeakMemory scoped(device);
  const Tensor kept = td::ones({10}).to(device);
  static_cast<void>(td::ones({1000}).to(device));
  static_cast<void>(td::ones({5000}).to(deferred_device(0)));
  CHECK(metrics::memory(device).bytes == before + 40);
  CHECK(metrics::memory(device).peak_bytes == before + 4040);
  CHECK(scoped.bytes() == 4040);
  metrics::reset();
  CHECK(metrics::memory(device).peak_bytes == before + 40);
  check_throws<td::DeviceError>([] { return metrics::memory(td::cpu); }, {"PeakMemory"});
}

TEST_CASE("the CPU's peak is the most that a scope held at once") {
  const Tensor earlier = one_block();
  metrics::reset();
  {
    const metrics::PeakMemory outer;
    const Tensor first = one_block();
    {
      const metrics::PeakMemory inner;
      for (int i = 0; i < 5; ++i) {
        static_cast<void>(one_block());
      }
      CHECK(inner.bytes() / kMebibyte == 1);
      CHECK(inner.allocated_bytes() / kMebibyte == 5);
    }
    CHECK(outer.bytes() / kMebibyte == 2);
  }
  CHECK(metrics::metric("cpu::peak_bytes").samples == 2);
}

TEST_CASE("small blocks are measured too, and still come from the thread's cache") {
  const Tensor x = td::ones({8});
  static_cast<void>(x + x);
  const std::int64_t from_system = td::detail::system_block_count();
  {
    const metrics::PeakMemory peak;
    for (int i = 0; i < 100; ++i) {
      static_cast<void>(x + x);
    }
    CHECK(peak.bytes() >= 32);
    CHECK(peak.allocated_bytes() == 100 * peak.bytes());
  }
  static_cast<void>(x + x);
  CHECK((!td::detail::caches_blocks() || td::detail::system_block_count() == from_system));
}

TEST_CASE("the peak takes in a kernel's threads and leaves out the others") {
  const ThreadCount threads(2);
  const metrics::PeakMemory peak;
  std::thread([] { static_cast<void>(one_block()); }).join();
  CHECK(peak.allocated_bytes() == 0);
  const auto part = [](const void* /*body*/, int /*part*/) {
    const td::detail::Scratch scratch(kMebibyte);
  };
  td::detail::cpu::run_parts(2, part, nullptr);
  CHECK(peak.allocated_bytes() == 2 * kMebibyte);
}

TEST_CASE("the report lists counters, metrics and memory") {
  const Tensor x = td::ones({512}).to(deferred_device());
  metrics::reset();
  static_cast<void>(td::sqrt(x + x));
  std::istringstream words(metrics::report());
  std::string report;
  for (std::string word; words >> word;) {
    report += word + " ";
  }
  for (const char* line : {"deferred::add 1 ", "fallback::sqrt 1 ", "samples total min 50%",
                           "deferred::allocate_bytes 2 4 KiB 2 KiB", "deferred:0 2 KiB 6 KiB"}) {
    INFO(report);
    CHECK(report.find(line) != std::string::npos);
  }
}

TEST_CASE("a watch tells which counters changed, by pattern") {
  const Tensor x = td::ones({2}).to(deferred_device());
  static_cast<void>(td::exp(x * x));
  const metrics::CounterWatch watch;
  static_cast<void>(x + x);
  metrics::reset();
  static_cast<void>(td::sqrt(x + x));
  CHECK(watch.changed() == Counters{{"deferred::add", 2}, {"fallback::sqrt", 1}});
  CHECK(metrics::counters("deferred::*") == Counters{{"deferred::add", 1}});
  CHECK_NOTHROW(watch.expect_changed("*::s?rt"));
  CHECK_NOTHROW(watch.expect_unchanged("*::multiply"));
  check_throws<td::Error>([&] { watch.expect_changed("fallback::exp"); },
                          {"fallback::exp", "deferred::add (+2)"});
  check_throws<td::Error>([&] { watch.expect_unchanged("fallback::*"); }, {"fallback::sqrt (+1)"});
}

TEST_CASE("the policy warn reports each op that falls back once") {
  const Tensor x = td::ones({2}).to(deferred_device());
  const Policy policy(metrics::Fallback::warn);
  metrics::reset();
  const CapturedStream errors(std::cerr);
  static_cast<void>(td::sqrt(td::sqrt(x + x)));
  CHECK(errors.text() ==
        "tendril: warning: sqrt: deferred:0 has no kernel for float32 [2], so it runs on the "
        "CPU\n");
  CHECK(metrics::counter("fallback::sqrt") == 2);
}

TEST_CASE("the policy error refuses a fallback and lets kernels run") {
  Tensor x = td::ones({2}).to(deferred_device());
  const Policy policy(metrics::Fallback::error);
  check_throws<td::DeviceError>([&] { return td::sqrt(std::move(x)); },
                                {"sqrt", "deferred:0", "float32 [2]", "TENDRIL_FALLBACK"});
  CHECK(td::sum(x + x).item<int>() == 4);
}
