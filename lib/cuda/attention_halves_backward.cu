// The backward pass of attention on tensor cores. As in attention_backward.cu, each cotangent has a
// kernel of its own, so there are no atomics.

#include <cstdint>

#include "cuda/attention_fragments.cuh"
#include "cuda/attention_halves.cuh"

namespace tendril::detail::gpu::attention::halves {
namespace {

/// So many columns of a tile's scores are in registers at once, beside the sums.
constexpr int kStep = 32;

struct Differentiated {
  Fragment<kStep> weights;
  Fragment<kStep> d_scores;
};

template <Half T, int Width>
struct Shared {
  Tile<T, Width> q;
  Tile<T, Width> d_result;
  Tile<T, Width> k;
  Tile<T, Width> v;
  // For each query: its largest score, 1 over its total, and its entry of `Saved::means`.
  float largest[kTile];
  float share[kTile];
  float mean[kTile];

  // The whole block must call these two together.

  __device__ void load_queries(const Saved<float>& saved, Head head, std::int64_t query) {
    q.load(saved.problem.q, head, query);
    d_result.load(saved.d_result, head, query);
    if (const int row = thread_in_block(); row < kTile) {
      const Matrix parts = saved.log_sum_exp.tile(head, query);
      largest[row] = parts.load<float>(row, 0);
      share[row] = share_of(parts.load<float>(row, 1));
      mean[row] = row < parts.rows ? saved.means[saved.place_of(head, query + row)] : 0;
    }
  }

  __device__ void load_keys(const Problem<float>& problem, Head head, std::int64_t key) {
    k.load(problem.k, problem.key_head(head), key);
    v.load(problem.v, problem.key_head(head), key);
  }

  /// For the tiles at `query` and `key`, and the columns from `first` on.
  template <Own Rows>
  __device__ __forceinline__ Differentiated differentiate(const Problem<float>& problem, Head head,
                                                          std::int64_t query, std::int64_t key,
                                                          int first) const {
    constexpr bool kOwnsQueries = Rows == Own::queries;
    Fragment<kStep> weights = sum_of_terms<kStep, Rows>(
        problem, head, query + (kOwnsQueries ? 0 : first), key + (kOwnsQueries ? first : 0));
    add_products(weights, dot_products<kStep>(kOwnsQueries ? q : k, kOwnsQueries ? k : q, first),
                 problem.scale);
    Fragment<kStep> d_scores =
        dot_products<kStep>(kOwnsQueries ? d_result : v, kOwnsQueries ? v : d_result, first);
    weights.for_each([&](int group, int element) {
      const int row = kOwnsQueries ? row_of(element) : first + column_of(group, element);
      float& weight = weights.at[group][element];
      float& d_score = d_scores.at[group][element];
      weight = exponential(weight - largest[row]) * share[row];
      d_score = weight * (d_score - mean[row]);
    });
    return {weights, d_scores};
  }
};

/// A task is a tile of queries.
template <Half T, int Width>
__global__ void __launch_bounds__(kThreads, kLeastBlocks)
    pull_back_queries_on_tensor_cores(const __grid_constant__ Saved<float> saved,
                                      const __grid_constant__ Stack d_q, std::int64_t tasks) {
  auto& shared = *shared_memory<Shared<T, Width>>();
  const Problem<float>& problem = saved.problem;
  for (std::int64_t task = blockIdx.x; task < tasks; task += gridDim.x) {
    const std::int64_t query = task % problem.query_tiles() * kTile;
    const Head head = problem.head_at(task / problem.query_tiles());
    shared.load_queries(saved, head, query);
    __syncthreads();
    Fragment<Width> sums;
    for (std::int64_t key = 0; key < problem.keys_end(query); key += kTile) {
      shared.load_keys(problem, head, key);
      __syncthreads();
      const bool has_rows = query + first_row_of_warp() < problem.q.rows;
#pragma unroll 1
      for (int first = 0; has_rows && first < least(problem.k.rows - key, kTile); first += kStep) {
        const Differentiated found =
            shared.template differentiate<Own::queries>(problem, head, query, key, first);
        add_weighted(sums, found.d_scores, shared.k, first);
      }
      __syncthreads();
    }
    store_sums<T>(d_q.tile(head, query), sums, problem.scale, problem.scale);
  }
}

/// A task is a tile of keys and of their values.
template <Half T, int Width>
__global__ void __launch_bounds__(kThreads, kLeastBlocks)
    pull_back_keys_on_tensor_cores(const __grid_constant__ Saved<float> saved,
                                   const __grid_constant__ Stack d_k,
                                   const __grid_constant__ Stack d_v, std::int64_t tasks) {
  auto& shared = *shared_memory<Shared<T, Width>>();
  const Problem<float>& problem = saved.problem;
  for (std::int64_t task = blockIdx.x; task < tasks; task += gridDim.x) {
    const std::int64_t key = task % problem.key_tiles() * kTile;
    const Head leader = problem.head_at(task / problem.key_tiles() * problem.group);
    shared.load_keys(problem, leader, key);
    __syncthreads();
    Fragment<Width> keys;
    Fragment<Width> values;
    for (Head head = leader; head.number < leader.number + problem.group; ++head.number) {
      for (std::int64_t query = 0; query < problem.q.rows; query += kTile) {
        if (key >= problem.keys_end(query)) {
          continue;
        }
        shared.load_queries(saved, head, query);
        __syncthreads();
        const bool has_rows = key + first_row_of_warp() < problem.k.rows;
#pragma unroll 1
        for (int first = 0; has_rows && first < least(problem.q.rows - query, kTile);
             first += kStep) {
          const Differentiated found =
              shared.template differentiate<Own::keys>(problem, head, query, key, first);
          add_weighted(values, found.weights, shared.d_result, first);
          add_weighted(keys, found.d_scores, shared.q, first);
        }
        __syncthreads();
      }
    }
    const Head key_head = problem.key_head(leader);
    store_sums<T>(d_k.tile(key_head, key), keys, problem.scale, problem.scale);
    store_sums<T>(d_v.tile(key_head, key), values, 1, 1);
  }
}

/// A task is one part of a tile of the bias.
template <Half T, int Width>
__global__ void __launch_bounds__(kThreads, kLeastBlocks)
    pull_back_bias_on_tensor_cores(const __grid_constant__ Saved<float> saved,
                                   const __grid_constant__ BiasPlan plan, std::int64_t tasks) {
  auto& shared = *shared_memory<Shared<T, Width>>();
  const Problem<float>& problem = saved.problem;
  const std::int64_t keys = problem.k.rows;
  for (std::int64_t task = blockIdx.x; task < tasks; task += gridDim.x) {
    const std::int64_t key = task % problem.key_tiles() * kTile;
    const std::int64_t query = task / problem.key_tiles() % problem.query_tiles() * kTile;
    const std::int64_t matrix = task / problem.key_tiles() / problem.query_tiles();
    const std::int64_t first_head = plan.plane_heads(matrix % plan.planes).of[0];
    const std::int64_t steps = key < problem.keys_end(query) ? plan.steps : 0;
    Fragment<kTile> sums;
    for (std::int64_t step = matrix / plan.planes; step < steps; step += plan.parts) {
      const Head head = problem.head_at(first_head + plan.sharing_heads(step).of[0]);
      shared.load_queries(saved, head, query);
      shared.load_keys(problem, head, key);
      __syncthreads();
      const bool has_rows = query + first_row_of_warp() < problem.q.rows;
#pragma unroll 1
      for (int first = 0; has_rows && first < least(keys - key, kTile); first += kStep) {
        const Differentiated found =
            shared.template differentiate<Own::queries>(problem, head, query, key, first);
        // An index that is not a constant would move the sums out of registers.
        sums.for_each([&](int group, int element) {
          const bool is_now = group * 8 / kStep == first / kStep;
          sums.at[group][element] += is_now ? found.d_scores.at[group % (kStep / 8)][element] : 0;
        });
      }
      __syncthreads();
    }
    const auto rows = static_cast<int>(least<std::int64_t>(plan.rows - query, kTile));
    const Matrix to{plan.sums, plan.dtype, (matrix * plan.rows + query) * keys + key, keys, 1,
                    rows,      keys - key};
    sums.for_each([&](int group, int element) {
      to.store(row_of(element), column_of(group, element), sums.at[group][element]);
    });
  }
}

template <Half T, int Width>
Grid grid_of(const Stream& stream, std::int64_t tasks) {
  return {capped_blocks(stream, tasks), kThreads, sizeof(Shared<T, Width>)};
}

}  // namespace

bool pull_back_vectors(Stream& stream, const Saved<float>& saved, const Stack& d_q,
                       const Stack& d_k, const Stack& d_v) {
  const Problem<float>& problem = saved.problem;
  const std::int64_t heads = problem.entries * problem.heads;
  const std::int64_t query_tasks = d_q.columns > 0 ? heads * problem.query_tiles() : 0;
  const std::int64_t key_tasks =
      d_k.columns + d_v.columns > 0 ? heads / problem.group * problem.key_tiles() : 0;
  return with_tiles(problem, [&]<class T, int Width>(Tag<T>, std::integral_constant<int, Width>) {
    launch(stream, pull_back_queries_on_tensor_cores<T, Width>,
           grid_of<T, Width>(stream, query_tasks), saved, d_q, query_tasks);
    launch(stream, pull_back_keys_on_tensor_cores<T, Width>, grid_of<T, Width>(stream, key_tasks),
           saved, d_k, d_v, key_tasks);
  });
}

bool pull_back_bias(Stream& stream, const Saved<float>& saved, const BiasPlan& plan,
                    std::int64_t tasks) {
  return with_tiles(saved.problem,
                    [&]<class T, int Width>(Tag<T>, std::integral_constant<int, Width>) {
                      launch(stream, pull_back_bias_on_tensor_cores<T, Width>,
                             grid_of<T, Width>(stream, tasks), saved, plan, tasks);
                    });
}

}  // namespace tendril::detail::gpu::attention::halves
