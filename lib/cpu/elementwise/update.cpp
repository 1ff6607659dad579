#include "cpu/elementwise/update.hpp"

#include <algorithm>
#include <cmath>
#include <concepts>
#include <numeric>

#include "base/pool.hpp"
#include "cpu/elementwise/update_kernels.hpp"
#include "cpu/runtime/kernel_table.hpp"
#include "cpu/runtime/parallel.hpp"

namespace tendril::detail::cpu {
namespace {

template <class T>
const UpdateLoops<T>& loops() {
  if constexpr (std::same_as<T, float>) {
    return kernels().update->float32;
  } else {
    return kernels().update->float64;
  }
}

template <class T>
void update_as(std::span<const ArrayView> to, std::span<const ArrayView> from,
               const UpdateStep& step, const backend::UpdateAttributes& attributes) {
  UpdatedArrays<T> arrays{.to = {}, .from = {}, .gradient = reinterpret_cast<T*>(from.back().data)};
  for (std::size_t i = 0; i < to.size(); ++i) {
    arrays.to[i] = reinterpret_cast<T*>(to[i].data);
    arrays.from[i] = reinterpret_cast<const T*>(from[i].data);
  }
  const auto correction = [&](double beta) {
    return to.size() == kMostUpdated ? 1 - std::pow(beta, static_cast<double>(step.count)) : 1;
  };
  auto factors = formula::UpdateFactors<T>::from(attributes);
  factors.set_step(static_cast<T>(step.rate), step.scale,
                   static_cast<T>(correction(attributes.beta1)),
                   static_cast<T>(std::sqrt(correction(attributes.beta2))));

  // Threads take whole blocks, so that no two write to one cache line.
  constexpr std::int64_t kBlock = 1024;
  const std::int64_t grain = to.size() == kMostUpdated ? 8 : 16;
  const std::int64_t size = to[0].size;
  const auto loop = loops<T>().update[to.size() - 1];
  parallel_for((size + kBlock - 1) / kBlock, grain, [&](std::int64_t begin, std::int64_t end) {
    loop(arrays, factors, begin * kBlock, std::min(end * kBlock, size));
  });
}

template <class T>
double sum_of_squares_as(const ArrayView& x) {
  constexpr std::int64_t kBlock = 32768;
  const std::int64_t blocks = (x.size + kBlock - 1) / kBlock;
  const Scratch scratch(static_cast<std::size_t>(blocks) * sizeof(double));
  auto* sums = scratch.as<double>();
  const auto loop = loops<T>().sum_of_squares;
  parallel_for(blocks, 1, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t block = begin; block < end; ++block) {
      sums[block] = loop(reinterpret_cast<const T*>(x.data) + block * kBlock,
                         std::min(kBlock, x.size - block * kBlock));
    }
  });
  return std::accumulate(sums, sums + blocks, 0.0);
}

}  // namespace

void update(std::span<const ArrayView> to, std::span<const ArrayView> from, const UpdateStep& step,
            const backend::UpdateAttributes& attributes) {
  (to[0].dtype == float64 ? update_as<double> : update_as<float>)(to, from, step, attributes);
}

double sum_of_squares(const ArrayView& x) {
  if (x.size == 0) {
    return 0;
  }
  return x.dtype == float64 ? sum_of_squares_as<double>(x) : sum_of_squares_as<float>(x);
}

}  // namespace tendril::detail::cpu
