// The forward pass of attention. A block takes a tile of one head's queries past all its keys.

#include <cstdint>

#include "cuda/attention_halves.cuh"
#include "cuda/copy.hpp"
#include "cuda/kernels.hpp"

namespace tendril::detail::gpu {
namespace attention {
namespace {

/// What the keys so far add up to, for a thread's rows.
template <class T>
struct RunningSoftmax {
  T largest[kOwn] = {kHidden<T>, kHidden<T>, kHidden<T>, kHidden<T>};
  /// Of this thread's columns alone, until `finish`.
  T total[kOwn] = {};
  Sums<T> weighted;

  /// Turns the scores into `exp(score - largest)`, and moves the sums on to the new largest.
  __device__ void absorb(Registers<T>& scores) {
    // A NaN that the maximum drops still reaches the total.
    const auto larger = [](T a, T b) -> T { return ::fmax(a, b); };
#pragma unroll
    for (int i = 0; i < kOwn; ++i) {
      T next = largest[i];
#pragma unroll
      for (const T score : scores.at[i]) {
        next = larger(next, score);
      }
      next = across_row(next, larger);
      const T shift = next == kHidden<T> ? 0 : next;
      const T decay = ::exp(largest[i] - shift);
      largest[i] = next;
      total[i] *= decay;
#pragma unroll
      for (T& score : scores.at[i]) {
        score = ::exp(score - shift);
        total[i] += score;
      }
#pragma unroll
      for (T& sum : weighted.at[i]) {
        sum *= decay;
      }
    }
  }

  __device__ void finish() {
#pragma unroll
    for (int i = 0; i < kOwn; ++i) {
      total[i] = across_row(total[i], [](T a, T b) { return a + b; });
      largest[i] = total[i] == 0 ? 0 : largest[i];
    }
  }
};

template <class T>
__host__ __device__ std::int64_t task_count(const Problem<T>& problem) {
  return problem.entries * problem.heads * problem.query_tiles() *
         divide_up(problem.v.columns, kSlab<T>);
}

/// Without the second bound, the compiler would spill registers to fit two blocks.
template <class T>
__global__ void __launch_bounds__(kBlock, 1)
    attend(const __grid_constant__ Problem<T> problem, const __grid_constant__ Stack result,
           const __grid_constant__ Stack log_sum_exp) {
  const std::int64_t slabs = divide_up(problem.v.columns, kSlab<T>);
  for (std::int64_t task = blockIdx.x; task < task_count(problem); task += gridDim.x) {
    const std::int64_t column = task % slabs * kSlab<T>;
    const std::int64_t query = task / slabs % problem.query_tiles() * kTile;
    const Head head = problem.head_at(task / slabs / problem.query_tiles());
    RunningSoftmax<T> running;
    for (std::int64_t key = 0; key < problem.keys_end(query); key += kTile) {
      if (Registers<T> scores; problem.score(scores, head, query, key)) {
        running.absorb(scores);
        share<Over::keys>(scores);
        add_weighted(running.weighted, problem.v.tile(problem.key_head(head), key), column);
      }
    }
    running.finish();
    store_sums(result.tile(head, query), column, running.weighted,
               [&](int i) { return share_of(running.total[i]); });
    if (column == 0 && own_column() == 0) {
      const Matrix parts = log_sum_exp.tile(head, query);
#pragma unroll
      for (int i = 0; i < kOwn; ++i) {
        parts.store(own_row() + i, 0, running.largest[i]);
        parts.store(own_row() + i, 1, running.total[i]);
      }
    }
  }
}

template <class T>
void forward_as(Stream& stream, const Job& job) {
  const Operands<T> operands(stream, job.inputs, job.attributes<backend::AttentionAttributes>());
  const Problem<T>& problem = operands.problem();
  const Stack result = Stack::of_vectors(job.outputs[0]);
  const Stack log_sum_exp = Stack::of_scores(job.outputs[1], job.inputs[0], problem.q.rows, 2);
  if (!halves::attend(stream, problem, result, log_sum_exp)) {
    launch(stream, attend<T>, grid_of<T>(stream, task_count(problem)), problem, result,
           log_sum_exp);
  }
}

void forward(Stream& stream, const Job& job) {
  if (has_scores(job)) {
    (job.inputs[0].dtype == float64 ? forward_as<double> : forward_as<float>)(stream, job);
    return;
  }
  for (const View& output : job.outputs) {
    fill(stream, output, 0);
  }
}

/// An Indexer has to walk the leading axes and the heads.
bool has_few_axes(const Job& job) {
  const View& q = job.inputs[0];
  int axes = 1;
  for (int axis = 0; axis < q.rank - 3; ++axis) {
    axes += q.shape[axis] > 1 ? 1 : 0;
  }
  return axes <= kIndexerAxes;
}

}  // namespace
}  // namespace attention

Entries attention_kernels() {
  static constexpr Entry kEntries[] = {
      {"attention", attention::forward, attention::has_few_axes},
      {"attention_backward", attention::backward, attention::has_few_axes},
  };
  return kEntries;
}

}  // namespace tendril::detail::gpu
