#pragma once

#include <concepts>
#include <cstdint>

#include <tendril/core.hpp>
#include <tendril/metrics.hpp>

#include "control.hpp"
#include "support/catch.hpp"

namespace tendril::testing {

/// A test in which the GPU is the default device, and computes nothing.
class Counting {
 public:
  struct Counts {
    std::int64_t kernels;
    std::int64_t launches;
    std::int64_t waits;
  };

  Counting() { emulation::skip_computing(true); }
  Counting(const Counting&) = delete;
  Counting& operator=(const Counting&) = delete;

  ~Counting() {
    synchronize(cuda());
    emulation::skip_computing(false);
  }

  static Counts counts_of_one(const std::invocable auto& work) {
    synchronize(cuda());
    const Counts before = now();
    static_cast<void>(work());
    const Counts after = now();
    const Counts counts{after.kernels - before.kernels, after.launches - before.launches,
                        after.waits - before.waits};
    UNSCOPED_INFO(counts.kernels << " kernels, " << counts.launches << " launches, " << counts.waits
                                 << " waits");
    return counts;
  }

  /// Of a call after the first.
  static Counts counts_of(const std::invocable auto& work) {
    static_cast<void>(work());
    return counts_of_one(work);
  }

 private:
  static Counts now() {
    return {metrics::counter("cuda::kernels"), metrics::counter("cuda::launches"),
            metrics::counter("cuda::waits")};
  }

  DefaultDevice device_{cuda()};
};

}  // namespace tendril::testing
