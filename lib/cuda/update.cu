// The steps of optimizers, in float32 or float64. The rate and the step count are read on the GPU.
// Steps that follow each other share a launch; see Note [Holding launches back].

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "cuda/copy.hpp"
#include "cuda/kernels.hpp"
#include "cuda/parts.cuh"
#include "cuda/value.cuh"
#include "formulas/update.hpp"

namespace tendril::detail::gpu {
namespace {

constexpr std::size_t kAdam = 3;
constexpr int kLanes = 4;
constexpr std::int64_t kElementsPerBlock = std::int64_t{4} * kLanes * kBlock;

/// What one set of attributes comes to.
template <class T>
struct Rule {
  formula::UpdateFactors<T> factors;
  T log_beta1;
  T log_beta2;
};

/// What the parameters of one launch share. Those that decay have another rule than the rest.
template <class T>
struct Settings {
  static constexpr int kRules = 2;

  Rule<T> rules[kRules];
  Source<double> rate;
  Source<double> scale;
};

/// The step of a parameter of type `P` with `Count - 1` moments. A half type also has a remainder,
/// which comes last. All arrays are dense, and `to[i]` may be `from[i]`.
template <class P, std::size_t Count>
struct Update {
  using T = Working<P>;
  static constexpr std::size_t kArrays = Half<P> ? Count + 1 : Count;

  void* to[kArrays];
  const void* from[kArrays];
  const void* gradient;
  std::int64_t size;
  Source<std::int64_t> count;
  int first_block;
  std::uint8_t rule;
  bool is_packed;
  /// Whether the gradient is a `T`, and not a `P`.
  bool has_wide_gradient;

  __device__ formula::UpdateFactors<T> factors_now(const Settings<T>& settings) const {
    const Rule<T>& own = settings.rules[rule];
    T first = 1;
    T second = 1;
    if constexpr (Count == kAdam) {
      // In this form float32 is exact enough, and most GPUs are slow in float64.
      const auto steps = static_cast<T>(count[0]);
      first = -::expm1(steps * own.log_beta1);
      second = ::sqrt(-::expm1(steps * own.log_beta2));
    }
    formula::UpdateFactors<T> now = own.factors;
    now.set_step(static_cast<T>(settings.rate[0]), settings.scale[0], first, second);
    return now;
  }

  template <int Lanes>
  __device__ void advance(const formula::UpdateFactors<T>& now, std::int64_t at) const {
    const auto load = [&]<class Stored>(const void* array, Tag<Stored>) {
      const Pack<Stored, Lanes> stored = load_pack<Lanes>(static_cast<const Stored*>(array) + at);
      Pack<T, Lanes> wide;
#pragma unroll
      for (int lane = 0; lane < Lanes; ++lane) {
        wide.lanes[lane] = convert<T>(stored.lanes[lane]);
      }
      return wide;
    };
    const Pack<T, Lanes> derivatives =
        Half<P> && has_wide_gradient ? load(gradient, Tag<T>{}) : load(gradient, Tag<P>{});
    Pack<T, Lanes> packs[kArrays];
#pragma unroll
    for (std::size_t i = 0; i < kArrays; ++i) {
      packs[i] = i == 0 ? load(from[i], Tag<P>{}) : load(from[i], Tag<T>{});
    }
    Pack<P, Lanes> parameters;
#pragma unroll
    for (int lane = 0; lane < Lanes; ++lane) {
      Value<T> state[Count];
#pragma unroll
      for (std::size_t i = 0; i < Count; ++i) {
        state[i] = packs[i].lanes[lane];
      }
      if constexpr (Half<P>) {
        // The remainder of a weight that has since been set from outside may no longer round away.
        const T exact = state[0].value + packs[Count].lanes[lane];
        state[0] = convert<T>(convert<P>(exact)) == state[0].value ? exact : state[0].value;
      }
      formula::update<Count>(now, state, Value<T>(derivatives.lanes[lane]));
#pragma unroll
      for (std::size_t i = 1; i < Count; ++i) {
        packs[i].lanes[lane] = state[i].value;
      }
      parameters.lanes[lane] = convert<P>(state[0].value);
      if constexpr (Half<P>) {
        const T rounded = convert<T>(parameters.lanes[lane]);
        const bool is_finite = ::fabs(rounded) <= std::numeric_limits<T>::max();
        packs[Count].lanes[lane] = is_finite ? state[0].value - rounded : 0;
      }
    }
    store_pack(static_cast<P*>(to[0]) + at, parameters);
#pragma unroll
    for (std::size_t i = 1; i < kArrays; ++i) {
      store_pack(static_cast<T*>(to[i]) + at, packs[i]);
    }
  }
};

template <class P, std::size_t Count>
using Updates = Parts<Update<P, Count>, sizeof(Settings<Working<P>>)>;

template <class P, std::size_t Count>
__global__ void __launch_bounds__(kBlock)
    update_elements(const __grid_constant__ Updates<P, Count> updates,
                    const __grid_constant__ Settings<Working<P>> settings) {
  // See Note [Optimism on a GPU].
  if (settings.scale[0] < 0) {
    return;
  }
  constexpr int kOwnLanes = least(kLanes, kPackLanes<Working<P>>);
  const Update<P, Count>& update = updates.own();
  const auto now = update.factors_now(settings);
  const std::int64_t first = block_within(update) * kElementsPerBlock;
  const auto count = static_cast<int>(least(update.size - first, kElementsPerBlock));
  const int packed = update.is_packed ? count / kOwnLanes * kOwnLanes : 0;
#pragma unroll 1
  for (int at = thread_in_block() * kOwnLanes; at < packed; at += kBlock * kOwnLanes) {
    update.template advance<kOwnLanes>(now, first + at);
  }
#pragma unroll 1
  for (int at = packed + thread_in_block(); at < count; at += kBlock) {
    update.template advance<1>(now, first + at);
  }
}

/// The memory that a job reads or writes.
struct Footprint {
  struct Stretch {
    const std::byte* begin;
    const std::byte* end;
    bool is_written;
  };

  void add(const View& dense, bool is_written) {
    if (dense.data != nullptr) {
      stretches.push_back(
          {dense.data, dense.data + dense.size() * itemsize(dense.dtype), is_written});
    }
  }

  bool conflicts_with(const Footprint& other) const {
    return std::ranges::any_of(stretches, [&](const Stretch& a) {
      return std::ranges::any_of(other.stretches, [&](const Stretch& b) {
        return (a.is_written || b.is_written) && a.begin < b.end && b.begin < a.end;
      });
    });
  }

  std::vector<Stretch> stretches;
};

template <class P, std::size_t Count>
class UpdateBatch final : public Batch {
 public:
  using T = Working<P>;

  struct Item {
    Update<P, Count> update;
    backend::UpdateAttributes attributes;
    Source<double> rate;
    Source<double> scale;
    Footprint footprint;
  };

  explicit UpdateBatch(const Item& first) : settings_{{}, first.rate, first.scale} { join(first); }

  bool join(const Item& item) {
    const auto is_same = [](const Source<double>& a, const Source<double>& b) {
      return a.address == b.address && a.number == b.number;
    };
    const std::int64_t blocks = divide_up(item.update.size, kElementsPerBlock);
    const auto rule = std::ranges::find(attributes_, item.attributes) - attributes_.begin();
    if (!updates_.has_room(blocks) || rule == Settings<T>::kRules ||
        !is_same(item.rate, settings_.rate) || !is_same(item.scale, settings_.scale) ||
        item.footprint.conflicts_with(footprint_)) {
      return false;
    }
    if (rule == std::ssize(attributes_)) {
      attributes_.push_back(item.attributes);
      settings_.rules[rule] = {formula::UpdateFactors<T>::from(item.attributes),
                               static_cast<T>(std::log(item.attributes.beta1)),
                               static_cast<T>(std::log(item.attributes.beta2))};
    }
    Update<P, Count> update = item.update;
    update.rule = static_cast<std::uint8_t>(rule);
    updates_.add(update, blocks);
    std::ranges::copy(item.footprint.stretches, std::back_inserter(footprint_.stretches));
    return true;
  }

  void submit(Stream& stream) const override {
    launch(stream, update_elements<P, Count>, {updates_.blocks}, updates_, settings_);
  }

 private:
  Updates<P, Count> updates_;
  Settings<T> settings_;
  std::vector<backend::UpdateAttributes> attributes_;
  Footprint footprint_;
};

template <class T>
Source<T> source_of(const View& view) {
  return {view.as<T>(), view.number};
}

template <class P, std::size_t Count>
void update_as(Stream& stream, const Job& job) {
  using Own = UpdateBatch<P, Count>;
  constexpr std::size_t kArrays = Update<P, Count>::kArrays;
  constexpr std::size_t kRequired = Count == kAdam ? 2 : 1;
  if (job.outputs[0].size() == 0) {
    return;
  }
  const std::span<const View> scalars = job.inputs.subspan(kArrays + 1);
  const Source<double> one{nullptr, same_bits<std::uint64_t>(1.0)};
  typename Own::Item item{
      .update = {},
      .attributes = job.attributes<backend::UpdateAttributes>(),
      .rate = source_of<double>(scalars[0]),
      .scale = scalars.size() > kRequired ? source_of<double>(scalars[kRequired]) : one,
      .footprint = {}};
  Update<P, Count>& update = item.update;
  update.size = job.outputs[0].size();
  update.has_wide_gradient = job.inputs[kArrays].dtype != job.inputs[0].dtype;
  update.is_packed = true;
  if constexpr (Count == kAdam) {
    update.count = source_of<std::int64_t>(scalars[1]);
  }
  const auto use = [&](const View& dense, bool is_written) {
    item.footprint.add(dense, is_written);
    update.is_packed = update.is_packed && is_aligned(dense.data, kPackBytes);
    return dense.data;
  };
  std::optional<Dense> inputs[kArrays + 1];
  for (std::size_t i = 0; i < kArrays; ++i) {
    update.from[i] = use(inputs[i].emplace(stream, job.inputs[i]).view(), false);
    update.to[i] = use(job.outputs[i], true);
  }
  update.gradient = use(inputs[kArrays].emplace(stream, job.inputs[kArrays]).view(), false);
  for (const View& scalar : scalars) {
    item.footprint.add(scalar, false);
  }
  stream.submit_in_batch(
      [&](Batch& open) {
        auto* own = dynamic_cast<Own*>(&open);
        return own != nullptr && own->join(item);
      },
      [&] { return std::make_unique<Own>(item); });
}

template <std::size_t Count>
void run_update(Stream& stream, const Job& job) {
  with_floating_type(job.outputs[0].dtype,
                     [&]<class P>(Tag<P>) { update_as<P, Count>(stream, job); });
}

void run_rounded_update(Stream& stream, const Job& job) {
  constexpr void (*kByCount[])(Stream&, const Job&) = {run_update<1>, run_update<2>,
                                                       run_update<kAdam>};
  kByCount[job.outputs.size() - 2](stream, job);
}

/// The rate, the count and the scale come after the gradient.
template <std::size_t Count>
bool is_setting(std::size_t position, const View& /*input*/) {
  return position > Count;
}

/// Beside a half parameter, only the rate, the count and the scale have 64 bits.
bool has_64_bits(std::size_t /*position*/, const View& input) { return itemsize(input.dtype) == 8; }

}  // namespace

Entries update_kernels() {
  static constexpr Entry kEntries[] = {
      {"sgd_update", run_update<1>, nullptr, is_setting<1>},
      {"momentum_update", run_update<2>, nullptr, is_setting<2>},
      {"adam_update", run_update<kAdam>, nullptr, is_setting<kAdam>},
      {"rounded_update", run_rounded_update, nullptr, has_64_bits}};
  return kEntries;
}

}  // namespace tendril::detail::gpu
