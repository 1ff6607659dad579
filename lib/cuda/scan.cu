// Running sums, products and recurrences. Where there are too few lines to fill the GPU, each is
// cut into chunks: one launch totals them, the totals are scanned, and a last launch starts each
// chunk from the total before it. CUB's scan is not used, since its rounding varies between runs.

#include <cstdint>

#include <math.h>  // NOLINT(modernize-deprecated-headers): CUDA's overloads are the global ones.

#include <tendril/backend/builtin_attributes.hpp>

#include "cuda/copy.hpp"
#include "cuda/indexer.cuh"
#include "cuda/kernels.hpp"
#include "cuda/scan.hpp"
#include "cuda/teams.cuh"

namespace tendril::detail::gpu {
namespace {

/// Dense arrays [outer, length, inner], scanned along the middle axis.
struct Arrays {
  std::int64_t outer;
  std::int64_t length;
  std::int64_t inner;
  DType dtype;
  const void* in;
  /// A recurrence's terms, whose factors are `in`.
  const void* terms;
  void* out;
};

/// Floating point runs in float64, as on the CPU.
template <class Running>
__device__ Running read(const void* data, std::int64_t offset, DType dtype) {
  if constexpr (std::floating_point<Running>) {
    if (dtype == DType::float32) {
      return static_cast<const float*>(data)[offset];
    }
  }
  return static_cast<const Running*>(data)[offset];
}

template <class Running>
__device__ void write(const Arrays& arrays, std::int64_t offset, Running value) {
  if (std::floating_point<Running> && arrays.dtype == DType::float32) {
    static_cast<float*>(arrays.out)[offset] = static_cast<float>(value);
  } else {
    static_cast<Running*>(arrays.out)[offset] = value;
  }
}

/// `fraction * 2^exponent`. The product of a run of factors may be beyond float64 although every
/// running product fits, so it is kept in this form.
struct Scaled {
  double fraction;
  std::int64_t exponent;

  __device__ static Scaled of(double value, std::int64_t exponent = 0) {
    int own = 0;
    const double fraction = ::frexp(value, &own);
    return {fraction, exponent + own};
  }

  __device__ friend Scaled operator*(Scaled a, Scaled b) {
    return of(a.fraction * b.fraction, a.exponent + b.exponent);
  }

  __device__ double value() const {
    constexpr std::int64_t kBeyondRange = 2000;
    return ::ldexp(fraction, static_cast<int>(most(least(exponent, kBeyondRange), -kBeyondRange)));
  }
};

// A scanner loads states, joins an earlier one with a later one, and stores them.

template <class Running, bool Multiplies>
struct Accumulating {
  using State = Running;

  __device__ static State load(const Arrays& arrays, std::int64_t offset, bool /*is_first*/) {
    return read<Running>(arrays.in, offset, arrays.dtype);
  }
  __device__ static State join(State a, State b) { return Multiplies ? a * b : a + b; }
  __device__ static void store(const Arrays& arrays, std::int64_t offset, State state) {
    write(arrays, offset, state);
  }
};

template <>
struct Accumulating<double, true> {
  using State = Scaled;

  __device__ static State load(const Arrays& arrays, std::int64_t offset, bool /*is_first*/) {
    return Scaled::of(read<double>(arrays.in, offset, arrays.dtype));
  }
  __device__ static State join(State a, State b) { return a * b; }
  __device__ static void store(const Arrays& arrays, std::int64_t offset, State state) {
    write(arrays, offset, state.value());
  }
};

struct Recurring {
  /// The step from y to factor y + term. A factor of zero forgets y, whatever it was.
  struct State {
    Scaled factor;
    double term;
  };

  __device__ static State load(const Arrays& arrays, std::int64_t offset, bool is_first) {
    return {Scaled::of(is_first ? 0 : read<double>(arrays.in, offset, arrays.dtype)),
            read<double>(arrays.terms, offset, arrays.dtype)};
  }
  __device__ static State join(State a, State b) {
    if (b.factor.fraction == 0) {
      return b;
    }
    return {a.factor.fraction == 0 ? a.factor : a.factor * b.factor,
            (Scaled::of(a.term) * b.factor).value() + b.term};
  }
  __device__ static void store(const Arrays& arrays, std::int64_t offset, State state) {
    write(arrays, offset, state.term);
  }
};

/// Scans the totals of chunks.
template <class Scanner>
struct OverStates : Scanner {
  using State = typename Scanner::State;

  __device__ static State load(const Arrays& arrays, std::int64_t offset, bool /*is_first*/) {
    return static_cast<const State*>(arrays.in)[offset];
  }
  __device__ static void store(const Arrays& arrays, std::int64_t offset, State state) {
    static_cast<State*>(arrays.out)[offset] = state;
  }
};

struct Plan {
  Arrays arrays;
  Divisor inner;
  Divisor chunks;
  std::int64_t chunk_length;
  /// 1, or a warp.
  int team;
  /// States [outer, chunks, inner]. They are written, and nothing else, if `totals_only`.
  void* totals;
  bool totals_only;
};

template <class Scanner>
__global__ void __launch_bounds__(kBlock) scan_chunks(const __grid_constant__ Plan plan) {
  using State = typename Scanner::State;
  const Arrays& arrays = plan.arrays;
  auto* totals = static_cast<State*>(plan.totals);
  const int member = thread_in_block() % plan.team;
  const std::int64_t tasks = arrays.outer * plan.chunks.value() * arrays.inner;
  for (std::int64_t task = first_item() / plan.team; task < tasks;
       task += item_step() / plan.team) {
    const std::int64_t slab = plan.inner.quotient(task);
    const std::int64_t outer = plan.chunks.quotient(slab);
    const std::int64_t origin = outer * arrays.length * arrays.inner + task - slab * arrays.inner;
    const std::int64_t begin = (slab - outer * plan.chunks.value()) * plan.chunk_length;
    const std::int64_t end = least(begin + plan.chunk_length, arrays.length);

    bool has_carry = begin > 0 && !plan.totals_only;
    State carry = has_carry ? totals[task - arrays.inner] : State{};
    for (std::int64_t first = begin; first < end; first += plan.team) {
      const auto count = static_cast<int>(least(end - first, plan.team));
      const std::int64_t offset = origin + (first + member) * arrays.inner;
      State state = member < count ? Scanner::load(arrays, offset, first + member == 0) : State{};
      for (int distance = 1; distance < count; distance *= 2) {
        const State earlier = shuffle_up(state, distance);
        state = member >= distance ? Scanner::join(earlier, state) : state;
      }
      state = has_carry ? Scanner::join(carry, state) : state;
      if (member < count && !plan.totals_only) {
        Scanner::store(arrays, offset, state);
      }
      carry = plan.team == 1 ? state : shuffle_from(state, count - 1);
      has_carry = true;
    }
    if (plan.totals_only && member == 0) {
      totals[task] = carry;
    }
  }
}

template <class Scanner, class ForTotals = OverStates<Scanner>>
void scan(Stream& stream, const Arrays& arrays) {
  constexpr std::int64_t kThreadsToFill = 2048;
  constexpr std::int64_t kShortestRun = 32;
  const int team = arrays.inner == 1 && arrays.length > kWarp / 4 ? kWarp : 1;
  const std::int64_t threads = arrays.outer * arrays.inner * team;
  const std::int64_t to_fill = divide_up(stream.multiprocessors() * kThreadsToFill, threads);
  const std::int64_t chunk_length =
      most(divide_up(arrays.length, to_fill * team), kShortestRun) * team;
  const std::int64_t chunks = divide_up(arrays.length, chunk_length);

  const Scratch<typename Scanner::State> totals(
      stream, chunks == 1 ? 0 : arrays.outer * chunks * arrays.inner);
  Plan plan{arrays, Divisor(arrays.inner), Divisor(chunks), chunk_length, team, totals.get(), true};
  const Grid grid = grid_for(stream, threads * chunks);
  if (chunks > 1) {
    launch(stream, scan_chunks<Scanner>, grid, plan);
    scan<ForTotals, ForTotals>(stream, {arrays.outer, chunks, arrays.inner, arrays.dtype,
                                        totals.get(), nullptr, totals.get()});
  }
  plan.totals_only = false;
  launch(stream, scan_chunks<Scanner>, grid, plan);
}

Arrays arrays_of(const View& out, const Dense& in, int axis) {
  return {out.size(0, axis), out.shape[axis], out.size(axis + 1, out.rank),
          out.dtype,         in.as<void>(),   nullptr,
          out.data};
}

template <bool Multiplies>
void accumulate(Stream& stream, const View& out, const View& in, int axis) {
  if (out.size() == 0) {
    return;
  }
  const Dense dense(stream, in);
  if (is_floating(out.dtype)) {
    scan<Accumulating<double, Multiplies>>(stream, arrays_of(out, dense, axis));
  } else {
    // Unsigned arithmetic wraps, and gives the same bits for int64.
    scan<Accumulating<std::uint64_t, Multiplies>>(stream, arrays_of(out, dense, axis));
  }
}

int axis_of(const Job& job) { return job.attributes<backend::CumulativeAttributes>().axis; }

template <bool Multiplies>
void run_accumulation(Stream& stream, const Job& job) {
  accumulate<Multiplies>(stream, job.outputs[0], job.inputs[0], axis_of(job));
}

void recurrence(Stream& stream, const Job& job) {
  if (job.outputs[0].size() == 0) {
    return;
  }
  const Dense factors(stream, job.inputs[0]);
  const Dense terms(stream, job.inputs[1]);
  Arrays arrays = arrays_of(job.outputs[0], factors, axis_of(job));
  arrays.terms = terms.as<void>();
  scan<Recurring>(stream, arrays);
}

}  // namespace

void cumulative_sum(Stream& stream, const View& out, const View& in, int axis) {
  accumulate<false>(stream, out, in, axis);
}

Entries scan_kernels() {
  static constexpr Entry kEntries[] = {
      {"cumprod", run_accumulation<true>},
      {"cumsum", run_accumulation<false>},
      {"recurrence", recurrence},
  };
  return kEntries;
}

}  // namespace tendril::detail::gpu
