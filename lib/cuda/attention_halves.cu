// The forward pass of attention on tensor cores. A block takes a tile of one head's queries past
// all its keys.

#include <cstdint>

#include "cuda/attention_fragments.cuh"
#include "cuda/attention_halves.cuh"

namespace tendril::detail::gpu::attention::halves {
namespace {

template <Half T, int Width>
struct Shared {
  std::byte for_teams[kTeamSharedBytes];
  Tile<T, Width> q;
  Tile<T, Width> k;
  Tile<T, Width> v;
};

/// What the keys so far add up to, for a lane's two rows.
template <int Width>
struct RunningSoftmax {
  float largest[2] = {kHidden<float>, kHidden<float>};
  /// Of this lane's columns alone, until `finish`.
  float total[2] = {};
  Fragment<Width> weighted;

  /// Turns the scores into `exp(score - largest)`, and moves the sums on to the new largest.
  __device__ __forceinline__ void absorb(Fragment<kTile>& scores) {
    // A NaN that the maximum drops still reaches the total.
    const auto larger = [](float a, float b) -> float { return ::fmax(a, b); };
    float shift[2] = {largest[0], largest[1]};
    float decay[2];
    scores.for_each([&](int group, int element) {
      shift[element / 2] = larger(shift[element / 2], scores.at[group][element]);
    });
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      const float next = across_lanes(shift[row], larger);
      shift[row] = next == kHidden<float> ? 0 : next;
      decay[row] = exponential(largest[row] - shift[row]);
      largest[row] = next;
      total[row] *= decay[row];
    }
    scores.for_each([&](int group, int element) {
      float& score = scores.at[group][element];
      score = exponential(score - shift[element / 2]);
      total[element / 2] += score;
    });
    weighted.for_each(
        [&](int group, int element) { weighted.at[group][element] *= decay[element / 2]; });
  }

  __device__ __forceinline__ void finish() {
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      total[row] = across_lanes(total[row], [](float a, float b) { return a + b; });
      largest[row] = total[row] == 0 ? 0 : largest[row];
    }
  }
};

/// The whole block must call it together.
__device__ __forceinline__ bool are_all_hidden(const Fragment<kTile>& scores) {
  int visible = 0;
  scores.for_each([&](int group, int element) {
    visible |= scores.at[group][element] != kHidden<float> ? 1 : 0;
  });
  return team_reduce(visible, kThreads, [](int a, int b) { return a | b; }) == 0;
}

template <Half T, int Width>
__global__ void __launch_bounds__(kThreads, kLeastBlocks)
    attend_on_tensor_cores(const __grid_constant__ Problem<float> problem,
                           const __grid_constant__ Stack result,
                           const __grid_constant__ Stack log_sum_exp, std::int64_t tasks) {
  auto& shared = *shared_memory<Shared<T, Width>>();
  for (std::int64_t task = blockIdx.x; task < tasks; task += gridDim.x) {
    const std::int64_t query = task % problem.query_tiles() * kTile;
    const Head head = problem.head_at(task / problem.query_tiles());
    const Head key_head = problem.key_head(head);
    shared.q.load(problem.q, head, query);
    __syncthreads();
    RunningSoftmax<Width> running;
    for (std::int64_t key = 0; key < problem.keys_end(query); key += kTile) {
      Fragment<kTile> scores = sum_of_terms<kTile, Own::queries>(problem, head, query, key);
      if (problem.term_count > 0 && are_all_hidden(scores)) {
        continue;
      }
      shared.k.load(problem.k, key_head, key);
      shared.v.load(problem.v, key_head, key);
      __syncthreads();
      if (query + first_row_of_warp() < problem.q.rows) {
        add_products(scores, dot_products<kTile>(shared.q, shared.k, 0), problem.scale);
        running.absorb(scores);
        add_weighted(running.weighted, scores, shared.v, 0);
      }
      __syncthreads();
    }
    running.finish();
    store_sums<T>(result.tile(head, query), running.weighted, share_of(running.total[0]),
                  share_of(running.total[1]));
    if (own_lane() % 4 == 0) {
      const Matrix parts = log_sum_exp.tile(head, query);
#pragma unroll
      for (int row = 0; row < 2; ++row) {
        parts.store(row_of(2 * row), 0, running.largest[row]);
        parts.store(row_of(2 * row), 1, running.total[row]);
      }
    }
  }
}

}  // namespace

bool attend(Stream& stream, const Problem<float>& problem, const Stack& result,
            const Stack& log_sum_exp) {
  const std::int64_t tasks = problem.entries * problem.heads * problem.query_tiles();
  return with_tiles(problem, [&]<class T, int Width>(Tag<T>, std::integral_constant<int, Width>) {
    launch(stream, attend_on_tensor_cores<T, Width>,
           {capped_blocks(stream, tasks), kThreads, sizeof(Shared<T, Width>)}, problem, result,
           log_sum_exp, tasks);
  });
}

}  // namespace tendril::detail::gpu::attention::halves
