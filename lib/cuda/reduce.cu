// Reductions. A team folds one part of one result's elements, and a second launch folds the parts.
// No atomics are used, so one GPU gives the same bits on every run.

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <optional>

#include <tendril/backend/builtin_attributes.hpp>

#include "cuda/copy.hpp"
#include "cuda/indexer.cuh"
#include "cuda/kernels.hpp"
#include "cuda/reduce.hpp"
#include "cuda/reducers.cuh"
#include "cuda/teams.cuh"

namespace tendril::detail::gpu {
namespace {

/// How many loads a thread has in flight.
constexpr int kBatch = 4;

/// A part is not worth its second launch unless each thread takes this many packs.
constexpr std::int64_t kShortestRun = 16;

/// So many packs in a row take a thread about as long as a second launch would.
constexpr std::int64_t kStepsOfOneLaunch = 32;

/// No thread takes more packs in a row than this, which bounds the rounding error.
constexpr std::int64_t kLongestRun = 256;

struct Plan {
  /// From a result's number to its first element and its place in the output.
  Indexer<2> kept;
  /// From a step along the reduced axes to the distance from that first element.
  Indexer<1> reduced;
  std::int64_t results;
  std::int64_t length;
  /// In the output, between the results of one pack.
  std::int64_t lane_stride;

  int team;
  /// Whether adjacent threads have different results, as when columns are summed.
  bool across;
  /// A tile is the results of one block.
  Divisor tiles;
  std::int64_t parts;
  std::int64_t part_length;

  const void* in;
  DType in_dtype;
  /// States [results, parts] if there are several parts.
  void* out;
  DType out_dtype;
  double divisor;
};

// A source loads packs and lifts their lanes. The lanes of a pack belong to different results if
// `kResults` is more than 1.

template <class T, bool Across>
struct Packs {
  static constexpr int kLanes = kPackLanes<T>;
  static constexpr int kResults = Across ? kLanes : 1;

  __device__ static Pack<T, kLanes> load(const Plan& plan, std::int64_t offset) {
    return load_pack<kLanes>(static_cast<const T*>(plan.in) + offset);
  }
  template <class Reducer>
  __device__ static auto lift(const Pack<T, kLanes>& pack, int lane, std::int64_t step) {
    return Reducer::lift(convert<Working<T>>(pack.lanes[lane]),
                         Across ? step : step * kLanes + lane);
  }
};

template <class Wide>
struct Elements {
  static constexpr int kLanes = 1;
  static constexpr int kResults = 1;

  __device__ static Wide load(const Plan& plan, std::int64_t offset) {
    return load_as<Wide>(plan.in, offset, plan.in_dtype);
  }
  template <class Reducer>
  __device__ static auto lift(Wide x, int /*lane*/, std::int64_t step) {
    return Reducer::lift(x, step);
  }
};

template <class State>
struct States {
  static constexpr int kLanes = 1;
  static constexpr int kResults = 1;

  __device__ static State load(const Plan& plan, std::int64_t offset) {
    return static_cast<const State*>(plan.in)[offset];
  }
  template <class Reducer>
  __device__ static State lift(State state, int /*lane*/, std::int64_t /*step*/) {
    return state;
  }
};

/// Folds steps `begin`, `begin + team` and so on, below `end`, into `states`.
template <class Reducer, class Source, class State>
__device__ void fold_steps(const Plan& plan, std::int64_t first_element, std::int64_t begin,
                           std::int64_t end, State (&states)[Source::kResults]) {
  for (std::int64_t first = begin; first < end; first += std::int64_t{kBatch} * plan.team) {
    decltype(Source::load(plan, 0)) packs[kBatch];
#pragma unroll
    for (int index = 0; index < kBatch; ++index) {
      // Past the end, the first is loaded again and not used.
      const std::int64_t step = first + std::int64_t{index} * plan.team;
      const std::int64_t distance = plan.reduced(step < end ? step : first).of[0];
      packs[index] = Source::load(plan, first_element + distance);
    }
#pragma unroll
    for (int index = 0; index < kBatch; ++index) {
      const std::int64_t step = first + std::int64_t{index} * plan.team;
      if (step < end) {
#pragma unroll
        for (int lane = 0; lane < Source::kLanes; ++lane) {
          State& state = states[lane % Source::kResults];
          state = Reducer{}(state, Source::template lift<Reducer>(packs[index], lane, step));
        }
      }
    }
  }
}

/// Like `team_reduce`, for members that lie `slots` threads apart. Only the first gets the result.
template <class Reducer, class State>
[[gnu::noinline]] __device__ State fold_across(State state, int slots) {
  auto* shared = shared_memory<State>();
  const int thread = thread_in_block();
  for (int half = threads_in_block() / 2; half >= slots; half /= 2) {
    if (thread >= half && thread < 2 * half) {
      shared[thread] = state;
    }
    __syncthreads();
    if (thread < half) {
      state = Reducer{}(state, shared[thread + half]);
    }
  }
  __syncthreads();
  return state;
}

/// Out of line, since it holds a conversion to every dtype and runs once for many loads.
template <class Wide>
[[gnu::noinline]] __device__ void store_result(void* out, std::int64_t place, DType dtype,
                                               Wide value) {
  store_as(out, place, dtype, value);
}

template <class Reducer, class Source>
__global__ void __launch_bounds__(kBlock, 2) reduce_parts(const __grid_constant__ Plan plan) {
  using State = typename Reducer::State;
  const bool across = Source::kLanes == 1 ? plan.across : Source::kResults > 1;
  const int slots = threads_in_block() / plan.team;
  const int slot = across ? thread_in_block() % slots : thread_in_block() / plan.team;
  const int member = across ? thread_in_block() / slots : thread_in_block() % plan.team;
  const std::int64_t tasks = plan.tiles.value() * plan.parts;
  for (std::int64_t task = blockIdx.x; task < tasks; task += gridDim.x) {
    const std::int64_t part = plan.tiles.quotient(task);
    const std::int64_t result = (task - part * plan.tiles.value()) * slots + slot;
    const bool exists = result < plan.results;
    const Offsets<2> at = plan.kept(exists ? result : 0);
    const std::int64_t begin = part * plan.part_length;
    const std::int64_t end = exists ? least(begin + plan.part_length, plan.length) : 0;

    State states[Source::kResults];
#pragma unroll
    for (State& state : states) {
      state = Reducer::identity();
    }
    fold_steps<Reducer, Source>(plan, at.of[0], begin + member, end, states);
#pragma unroll
    for (int lane = 0; lane < Source::kResults; ++lane) {
      const State state = across ? fold_across<Reducer>(states[lane], slots)
                                 : team_reduce(states[lane], plan.team, Reducer{});
      const std::int64_t place = at.of[1] + lane * plan.lane_stride;
      if (exists && member == 0 && plan.parts > 1) {
        static_cast<State*>(plan.out)[place * plan.parts + part] = state;
      } else if (exists && member == 0) {
        store_result(plan.out, place, plan.out_dtype, Reducer::finish(state, plan.divisor));
      }
    }
  }
}

using Kernel = void (*)(Plan);

/// One reducer's kernels for one dtype. The packed ones may be null.
struct Kernels {
  Kernel elements;
  Kernel states;
  std::int64_t state_bytes;
  Kernel along = nullptr;
  Kernel across = nullptr;
};

template <template <class> class Reducer, bool Packed>
Kernels kernels_of(DType dtype) {
  Kernels kernels = with_wide_type(dtype, []<class Wide>(Tag<Wide>) {
    using State = typename Reducer<Wide>::State;
    return Kernels{reduce_parts<Reducer<Wide>, Elements<Wide>>,
                   reduce_parts<Reducer<Wide>, States<State>>, sizeof(State)};
  });
  if constexpr (Packed) {
    if (is_floating(dtype)) {
      with_floating_type(dtype, [&]<class T>(Tag<T>) {
        kernels.along = reduce_parts<Reducer<Working<T>>, Packs<T, false>>;
        kernels.across = reduce_parts<Reducer<Working<T>>, Packs<T, true>>;
      });
    }
  }
  return kernels;
}

template <Moment Kind, class T>
Kernels moment_kernels() {
  using Reducer = Averaging<Kind, T>;
  using State = typename Reducer::State;
  return {reduce_parts<Reducer, Elements<T>>, reduce_parts<Reducer, States<State>>, sizeof(State),
          reduce_parts<Reducer, Packs<T, false>>, reduce_parts<Reducer, Packs<T, true>>};
}

/// The kept and the reduced axes, each in the order of the input's memory.
struct Layout {
  Walk<2> kept;
  Walk<1> reduced;
  bool is_empty = false;
  bool across = false;
};

Layout layout_of(const View& in, std::uint64_t axes) {
  const auto is_reduced = [&](int axis) { return ((axes >> axis) & 1) != 0; };
  const auto distance = [](std::int64_t stride) {
    return stride == 0 ? INT64_MAX : std::abs(stride);
  };
  std::array<int, kMaxRank> order;
  std::array<std::int64_t, kMaxRank> out_strides;
  std::int64_t out_stride = 1;
  for (int axis = in.rank; axis-- > 0;) {
    order[axis] = axis;
    out_strides[axis] = out_stride;
    out_stride *= is_reduced(axis) ? 1 : in.shape[axis];
  }
  std::sort(order.begin(), order.begin() + in.rank, [&](int a, int b) {
    return std::pair(-distance(in.strides[a]), a) < std::pair(-distance(in.strides[b]), b);
  });
  Layout layout;
  for (const int axis : std::span(order).first(in.rank)) {
    if (!is_reduced(axis)) {
      layout.kept.push(in.shape[axis], {{in.strides[axis], out_strides[axis]}});
    } else if (in.shape[axis] == 0) {
      layout.is_empty = true;
    } else {
      layout.reduced.push(in.shape[axis], {{in.strides[axis]}});
    }
  }
  layout.across =
      distance(layout.kept.inner().strides.of[0]) < distance(layout.reduced.inner().strides.of[0]);
  return layout;
}

template <class Packed, class Other>
bool suits_packs(const Packed& packed, const Other& other, int lanes) {
  return packed.inner().strides.of[0] == 1 && packed.inner().size % lanes == 0 &&
         packed.strides_divide_by(0, lanes, 1) && other.strides_divide_by(0, lanes, 0);
}

/// Chooses the team and the parts, given the number of results and their length.
Grid share_out(const Stream& stream, Plan& plan, std::int64_t state_bytes) {
  constexpr int kBlocksToFill = 32;
  const std::int64_t busy_blocks = std::int64_t{stream.multiprocessors()} * kBlocksToFill;
  int largest_team = kBlock;
  if (plan.across) {
    largest_team /= power_of_two_for(plan.results, kWarp);
  } else if (plan.results >= busy_blocks * (kBlock / kWarp)) {
    // Within a warp there is no barrier to wait at.
    largest_team = kWarp;
  }
  plan.team = power_of_two_for(divide_up(plan.length, kBatch), largest_team);
  const int threads = most(power_of_two_for(plan.results * plan.team, kBlock), kWarp);
  plan.tiles = Divisor(divide_up(plan.results, threads / plan.team));

  const std::int64_t steps = most(divide_up(plan.length, plan.team), 1);
  const std::int64_t to_fill = divide_up(busy_blocks, plan.tiles.value());
  const std::int64_t run =
      steps <= kStepsOfOneLaunch
          ? steps
          : std::clamp<std::int64_t>(divide_up(steps, to_fill * kBatch) * kBatch, kShortestRun,
                                     kLongestRun);
  plan.parts = divide_up(steps, run);
  plan.part_length = run * plan.team;
  return {capped_blocks(stream, plan.tiles.value() * plan.parts), threads,
          most(static_cast<std::size_t>(threads * state_bytes), kTeamSharedBytes)};
}

/// Runs `kernel` on `plan.in`, and then as many launches on the states as leave one for each of
/// the `count` elements of `plan.out`.
void fold(Stream& stream, const Kernels& kernels, Kernel kernel, const Layout& layout, Plan plan,
          std::int64_t count) {
  plan.kept = layout.kept.indexer();
  plan.reduced = layout.reduced.indexer();
  plan.results = layout.kept.count();
  plan.length = layout.is_empty ? 0 : layout.reduced.count();
  plan.across = layout.across;
  const Grid grid = share_out(stream, plan, kernels.state_bytes);
  if (plan.parts == 1) {
    launch(stream, kernel, grid, plan);
    return;
  }
  const Scratch<std::byte> states(stream, count * plan.parts * kernels.state_bytes);
  Plan next = plan;
  next.in = plan.out = states.get();
  launch(stream, kernel, grid, plan);
  Layout rows;
  rows.kept.push(count, {{plan.parts, 1}});
  rows.reduced.push(plan.parts, {{1}});
  fold(stream, kernels, kernels.states, rows, next, count);
}

/// The same array with the reduced axes last, which then merge once it is dense.
View with_reduced_last(const View& in, std::uint64_t& axes) {
  View moved = in;
  int next = 0;
  std::uint64_t moved_axes = 0;
  for (const std::uint64_t reduced : {0U, 1U}) {
    for (int axis = 0; axis < in.rank; ++axis) {
      if (((axes >> axis) & 1) == reduced) {
        moved.shape[next] = in.shape[axis];
        moved.strides[next] = in.strides[axis];
        moved_axes |= reduced << next++;
      }
    }
  }
  axes = moved_axes;
  return moved;
}

void reduce(Stream& stream, const Kernels& kernels, const View& out, const View& in,
            std::uint64_t axes, double divisor = 1) {
  if (out.size() == 0) {
    return;
  }
  Layout layout = layout_of(in, axes);
  if (layout.is_empty) {
    layout.reduced = {};
    layout.kept = {};
    layout.kept.push(out.size(), {{0, 1}});
  } else if (!layout.kept.fits_indexer() || !layout.reduced.fits_indexer()) {
    const Dense merged(stream, with_reduced_last(in, axes));
    reduce(stream, kernels, out, merged.view(), axes, divisor);
    return;
  }
  Plan plan{};
  plan.lane_stride = layout.kept.inner().strides.of[1];
  plan.in = in.data;
  plan.in_dtype = in.dtype;
  plan.out = out.data;
  plan.out_dtype = out.dtype;
  plan.divisor = divisor;

  Kernel kernel = kernels.elements;
  const auto lanes = static_cast<int>(kPackBytes / itemsize(in.dtype));
  if (kernels.along != nullptr && is_aligned(in.data, kPackBytes)) {
    if (layout.across && suits_packs(layout.kept, layout.reduced, lanes)) {
      kernel = kernels.across;
      layout.kept.step_by(lanes);
    } else if (!layout.across && suits_packs(layout.reduced, layout.kept, lanes)) {
      kernel = kernels.along;
      layout.reduced.step_by(lanes);
    }
  }
  fold(stream, kernels, kernel, layout, plan, out.size());
}

template <template <class> class Reducer, bool Packed = true>
void run_reduction(Stream& stream, const Job& job) {
  const View& in = job.inputs[0];
  reduce(stream, kernels_of<Reducer, Packed>(in.dtype), job.outputs[0], in,
         job.attributes<backend::ReduceAttributes>().axes.bits);
}

template <Moment Kind>
void run_moment(Stream& stream, const Job& job) {
  const View& in = job.inputs[0];
  const auto& attributes = job.attributes<backend::MomentAttributes>();
  reduce(stream,
         in.dtype == float32 ? moment_kernels<Kind, float>() : moment_kernels<Kind, double>(),
         job.outputs[0], in, attributes.axes.bits, attributes.divisor);
}

}  // namespace

void sum(Stream& stream, const View& out, const View& in, std::uint64_t axes) {
  reduce(stream, kernels_of<Sum, true>(in.dtype), out, in, axes);
}

Entries reduction_kernels() {
  static constexpr Entry kEntries[] = {
      {"argmax", run_reduction<ArgMax, false>},
      {"argmin", run_reduction<ArgMin, false>},
      {"max", run_reduction<Max>},
      {"mean", run_moment<Moment::mean>},
      {"mean_square", run_moment<Moment::mean_square>},
      {"min", run_reduction<Min>},
      {"prod", run_reduction<Product, false>},
      {"root_mean_square", run_moment<Moment::root_mean_square>},
      {"sum", run_reduction<Sum>},
  };
  return kEntries;
}

}  // namespace tendril::detail::gpu
