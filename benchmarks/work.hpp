#pragma once

#include <cstdint>
#include <tuple>

#include <benchmark/benchmark.h>

#include <tendril/tensor.hpp>
#include <tendril/tree.hpp>

/// What one step cannot do without, for its share of the machine's limits.
struct Work {
  /// Two for each multiply-add of a product in float32, and four in float64.
  double flops = 0;
  /// Of the inputs and results.
  double bytes = 0;
  /// How often it has to go through them.
  double passes = 1;
};

inline void report(benchmark::State& state, const Work& work) {
  state.counters["flops"] = work.flops;
  state.counters["bytes"] = work.bytes;
  state.counters["passes"] = work.passes;
}

template <tendril::tree::Tree... Trees>
double bytes_of(const Trees&... trees) {
  double bytes = 0;
  for (const tendril::Tensor& leaf : tendril::tree::leaves(std::tie(trees...))) {
    bytes += static_cast<double>(leaf.size() * tendril::itemsize(leaf.dtype()));
  }
  return bytes;
}

/// Of `count` multiply-adds. Half types compute in float32.
inline double flops_of(std::int64_t count, tendril::DType dtype = tendril::float32) {
  return static_cast<double>(count) * (dtype == tendril::float64 ? 4 : 2);
}
