// The gradient of a deep chain, with and without remat: its time and its peak memory.

#include <vector>

#include <tendril/metrics.hpp>
#include <tendril/tendril.hpp>

#include "random_input.hpp"
#include "work.hpp"
#include "workload.hpp"

namespace td = tendril;

namespace {

constexpr int kBlocks = 16;
constexpr int kLayersInBlock = 16;
constexpr int kRows = 2048;
constexpr int kWidth = 64;

td::Tensor block(const td::Tensor& w, td::Tensor x) {
  for (int layer = 0; layer < kLayersInBlock; ++layer) {
    x = td::tanh(td::matmul(x, w));
  }
  return x;
}

template <class Block>
void chain(benchmark::State& state, Block run_block) {
  const auto gradient = td::grad([&](const std::vector<td::Tensor>& weights, td::Tensor x) {
    for (const td::Tensor& w : weights) {
      x = run_block(w, x);
    }
    return td::sum(x);
  });
  const std::vector weights(kBlocks, random_input(0, {kWidth, kWidth}) / 8);
  const td::Tensor x = random_input(1, {kRows, kWidth});
  {
    const td::metrics::PeakMemory peak;
    static_cast<void>(gradient(weights, x));
    state.counters["peak_bytes"] = static_cast<double>(peak.bytes());
  }
  report(state, {.flops = flops_of(3 * x.size() * kWidth * kBlocks * kLayersInBlock)});
  measure(state, [&] { return gradient(weights, x); });
}

WORKLOAD(deep_chain, chain, block);
WORKLOAD(deep_chain_remat, chain, td::remat(block));

}  // namespace
