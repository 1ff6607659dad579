// The steps of optimizers, in float32 or float64. The rate and the step count are read on the GPU.

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "cuda/copy.hpp"
#include "cuda/kernels.hpp"
#include "cuda/launch.cuh"
#include "cuda/value.cuh"
#include "formulas/update.hpp"

namespace tendril::detail::gpu {
namespace {

constexpr std::size_t kAdam = 3;

/// `Count` dense arrays, of which `to[i]` may be `from[i]`.
template <class T, std::size_t Count>
struct Update {
  T* to[Count];
  const T* from[Count];
  const T* gradient;
  std::int64_t size;
  const double* rate;
  /// May be null.
  const double* scale;
  const std::int64_t* count;
  T log_beta1;
  T log_beta2;
  formula::UpdateFactors<T> factors;

  __device__ formula::UpdateFactors<T> factors_now() const {
    T first = 1;
    T second = 1;
    if constexpr (Count == kAdam) {
      // In this form float32 is exact enough, and most GPUs are slow in float64.
      const auto steps = static_cast<T>(*count);
      first = -::expm1(steps * log_beta1);
      second = ::sqrt(-::expm1(steps * log_beta2));
    }
    formula::UpdateFactors<T> now = factors;
    now.set_step(static_cast<T>(*rate), scale != nullptr ? *scale : 1, first, second);
    return now;
  }

  template <int Lanes>
  __device__ void advance(const formula::UpdateFactors<T>& now, std::int64_t at) const {
    const Pack<T, Lanes> derivatives = load_pack<Lanes>(gradient + at);
    Pack<T, Lanes> packs[Count];
#pragma unroll
    for (std::size_t i = 0; i < Count; ++i) {
      packs[i] = load_pack<Lanes>(from[i] + at);
    }
#pragma unroll
    for (int lane = 0; lane < Lanes; ++lane) {
      Value<T> state[Count];
#pragma unroll
      for (std::size_t i = 0; i < Count; ++i) {
        state[i] = packs[i].lanes[lane];
      }
      formula::update<Count>(now, state, Value<T>(derivatives.lanes[lane]));
#pragma unroll
      for (std::size_t i = 0; i < Count; ++i) {
        packs[i].lanes[lane] = state[i].value;
      }
    }
#pragma unroll
    for (std::size_t i = 0; i < Count; ++i) {
      store_pack(to[i] + at, packs[i]);
    }
  }
};

/// The first threads also take the elements after the last whole pack.
template <class T, std::size_t Count, int Lanes>
__global__ void __launch_bounds__(kBlock) update_elements(Update<T, Count> update) {
  const formula::UpdateFactors<T> now = update.factors_now();
  const std::int64_t packs = update.size / Lanes;
  for (std::int64_t pack = first_item(); pack < packs; pack += item_step()) {
    update.template advance<Lanes>(now, pack * Lanes);
  }
  if (const std::int64_t at = packs * Lanes + first_item(); Lanes > 1 && at < update.size) {
    update.template advance<1>(now, at);
  }
}

template <class T, std::size_t Count>
void update_as(Stream& stream, const Job& job) {
  const auto& attributes = job.attributes<backend::UpdateAttributes>();
  const std::span<const View> scalars = job.inputs.subspan(Count + 1);
  const std::size_t required = Count == kAdam ? 2 : 1;
  const Dense gradient(stream, job.inputs[Count]);
  Update<T, Count> update{
      .to = {},
      .from = {},
      .gradient = gradient.as<T>(),
      .size = job.outputs[0].size(),
      .rate = scalars[0].as<double>(),
      .scale = scalars.size() > required ? scalars[required].as<double>() : nullptr,
      .count = Count == kAdam ? scalars[1].as<std::int64_t>() : nullptr,
      .log_beta1 = static_cast<T>(std::log(attributes.beta1)),
      .log_beta2 = static_cast<T>(std::log(attributes.beta2)),
      .factors = formula::UpdateFactors<T>::from(attributes)};
  bool packed = is_aligned(update.gradient, kPackBytes);
  std::optional<Dense> state[Count];
  for (std::size_t i = 0; i < Count; ++i) {
    update.from[i] = state[i].emplace(stream, job.inputs[i]).template as<T>();
    update.to[i] = job.outputs[i].as<T>();
    packed =
        packed && is_aligned(update.from[i], kPackBytes) && is_aligned(update.to[i], kPackBytes);
  }
  launch(stream, packed ? update_elements<T, Count, kPackLanes<T>> : update_elements<T, Count, 1>,
         grid_for(stream, divide_up(update.size, packed ? kPackLanes<T> : 1)), update);
}

template <std::size_t Count>
void run_update(Stream& stream, const Job& job) {
  (job.outputs[0].dtype == DType::float64 ? update_as<double, Count>
                                          : update_as<float, Count>)(stream, job);
}

}  // namespace

Entries update_kernels() {
  static constexpr Entry kEntries[] = {{"sgd_update", run_update<1>},
                                       {"momentum_update", run_update<2>},
                                       {"adam_update", run_update<kAdam>}};
  return kEntries;
}

}  // namespace tendril::detail::gpu
