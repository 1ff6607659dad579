#pragma once

// A team is a run of adjacent threads that work on one row or one result. Its size is a power of
// two, from 1 up to the whole block. Blocks are whole warps.

#include <bit>
#include <cstdint>

#include "cuda/elements.cuh"
#include "cuda/launch.cuh"

namespace tendril::detail::gpu {

inline constexpr unsigned kWholeWarp = 0xffff'ffff;
inline constexpr int kLargestBlock = 1024;

/// Passes each 32-bit word of `value` through `exchange`.
template <class T, class Exchange>
__device__ T exchange_words(T value, const Exchange& exchange) {
  struct Words {
    unsigned words[sizeof(T) / sizeof(unsigned)];
  };
  auto parts = same_bits<Words>(value);
#pragma unroll
  for (unsigned& word : parts.words) {
    word = exchange(word);
  }
  return same_bits<T>(parts);
}

// Shuffles of any type made of 32-bit words. The whole warp must call them together.

/// The value of the lane whose number differs from this one's in the bits of `flip`.
template <class T>
__device__ T shuffle_xor(T value, int flip) {
  return exchange_words(value, [=](unsigned x) { return __shfl_xor_sync(kWholeWarp, x, flip); });
}

/// The value of the lane `distance` below, or this one's if there is none.
template <class T>
__device__ T shuffle_up(T value, unsigned distance) {
  return exchange_words(value, [=](unsigned x) { return __shfl_up_sync(kWholeWarp, x, distance); });
}

template <class T>
__device__ T shuffle_from(T value, int lane) {
  return exchange_words(value, [=](unsigned x) { return __shfl_sync(kWholeWarp, x, lane); });
}

/// What `team_reduce` needs at the start of `shared_memory()`.
inline constexpr std::size_t kTeamSharedBytes = std::size_t{24} * (kLargestBlock / kWarp);

/// Gives each member the combination of its team's values. The whole block must call it together.
/// `combine` must commute.
template <class T, class Combine>
__device__ T team_reduce(T value, int team, const Combine& combine) {
  static_assert(sizeof(T) * (kLargestBlock / kWarp) <= kTeamSharedBytes);
  const auto across_lanes = [&](int lanes) {
#pragma unroll 1
    for (int flip = lanes / 2; flip > 0; flip /= 2) {
      value = combine(value, shuffle_xor(value, flip));
    }
  };
  across_lanes(least(team, kWarp));
  if (team > kWarp) {
    T* by_warp = shared_memory<T>();
    const int warps = team / kWarp;
    const int warp = thread_in_block() / kWarp;
    const int lane = thread_in_block() % kWarp;
    if (lane == 0) {
      by_warp[warp] = value;
    }
    __syncthreads();
    value = by_warp[(warp & -warps) + (lane & (warps - 1))];
    // The next call writes here again.
    __syncthreads();
    across_lanes(warps);
  }
  return value;
}

/// The least power of two that reaches `wanted`, but at most `limit`.
inline int power_of_two_for(std::int64_t wanted, int limit) {
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(least<std::int64_t>(wanted, limit))));
}

/// One team's share of a row: the packs that start at `begin`, `begin + step` and so on, below
/// `end`. A team that has no row has no packs.
struct Row {
  std::int64_t index;
  /// Of the row's first element in a dense array.
  std::int64_t offset;
  std::int64_t begin;
  std::int64_t end;
  int step;
  /// True for one member, if the team has a row.
  bool leads;
};

/// Dense rows of one length, each of which gets a team.
struct Rows {
  std::int64_t count;
  std::int64_t length;
  int lanes;
  int team;

  /// Requires a `row_length` that `pack_lanes` divides.
  Rows(std::int64_t row_count, std::int64_t row_length, int pack_lanes)
      : count(row_count),
        length(row_length),
        lanes(pack_lanes),
        // A few packs for each thread, so that later passes find the row in the first cache.
        team(power_of_two_for(divide_up(length / lanes, 4), kLargestBlock)) {}

  Grid grid(const Stream& stream) const {
    const int threads = most(power_of_two_for(count * team, kBlock), most(team, kWarp));
    return {capped_blocks(stream, divide_up(count, threads / team)), threads, kTeamSharedBytes};
  }

  /// Every thread of a block calls `visit(row)` equally often, so it may use `team_reduce`.
  template <class Visit>
  __device__ void for_each(const Visit& visit) const {
    const std::int64_t teams = threads_in_block() / team;
    const int member = thread_in_block() % team;
    for (std::int64_t first = blockIdx.x * teams; first < count; first += gridDim.x * teams) {
      const std::int64_t index = first + thread_in_block() / team;
      const bool exists = index < count;
      visit(Row{index, index * length, std::int64_t{member} * lanes, exists ? length : 0,
                team * lanes, exists && member == 0});
    }
  }

  /// The sum over a row of `term(column)`, which stands for the pack at that column. It adds in
  /// float64, which bounds the rounding error of a long row.
  template <class Term>
  __device__ double sum(const Row& row, const Term& term) const {
    double total = 0;
    for (std::int64_t column = row.begin; column < row.end; column += row.step) {
      total += term(column);
    }
    return team_reduce(total, team, [](double a, double b) { return a + b; });
  }
};

}  // namespace tendril::detail::gpu
