#pragma once

#include <benchmark/benchmark.h>

/// Registers `function(state, arguments...)` under `name`, which is how compare.py pairs a workload
/// with its peer's.
#define WORKLOAD(name, function, ...) BENCHMARK_CAPTURE(function, name, __VA_ARGS__)->Name(#name)

/// Times `step`, with the allocation and release of its result. The first call, which starts
/// threads and fills caches, is not timed.
template <class Step>
void measure(benchmark::State& state, Step step) {
  static_cast<void>(step());
  for ([[maybe_unused]] auto iteration : state) {
    auto result = step();
    benchmark::DoNotOptimize(result);
  }
}
