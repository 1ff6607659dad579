// The backward pass of attention. Each cotangent has a kernel of its own, which computes the scores
// again: one block then owns each sum, so there are no atomics and the bits never vary.

#include <cstdint>

#include "cuda/attention_halves.cuh"
#include "cuda/copy.hpp"

namespace tendril::detail::gpu::attention {
namespace {

/// The mean is the dot product of a query's result and its cotangent.
template <class T>
__global__ void __launch_bounds__(kBlock)
    find_means(const __grid_constant__ Saved<T> saved, const __grid_constant__ Stack result) {
  const Problem<T>& problem = saved.problem;
  const std::int64_t count = problem.entries * problem.heads * problem.q.rows;
  for (std::int64_t item = first_item(); item < count; item += item_step()) {
    const Head head = problem.head_at(item / problem.q.rows);
    const Matrix x = result.tile(head, item % problem.q.rows);
    const Matrix d = saved.d_result.tile(head, item % problem.q.rows);
    T mean = 0;
    for (std::int64_t column = 0; column < x.columns; ++column) {
      mean = ::fma(x.load<T>(0, column), d.load<T>(0, column), mean);
    }
    saved.means[item] = mean;
  }
}

/// A task is a slab of a tile of queries.
template <class T>
__global__ void __launch_bounds__(kBlock)
    pull_back_queries(const __grid_constant__ Saved<T> saved, const __grid_constant__ Stack d_q,
                      std::int64_t slabs, std::int64_t tasks) {
  const Problem<T>& problem = saved.problem;
  for (std::int64_t task = blockIdx.x; task < tasks; task += gridDim.x) {
    const std::int64_t column = task % slabs * kSlab<T>;
    const std::int64_t query = task / slabs % problem.query_tiles() * kTile;
    const Head head = problem.head_at(task / slabs / problem.query_tiles());
    Sums<T> sums;
    for (std::int64_t key = 0; key < problem.keys_end(query); key += kTile) {
      Registers<T> weights;
      if (Registers<T> d_scores; saved.differentiate(weights, d_scores, head, query, key)) {
        share<Over::keys>(d_scores);
        add_weighted(sums, problem.k.tile(problem.key_head(head), key), column);
      }
    }
    store_sums(d_q.tile(head, query), column, sums, [&](int /*row*/) { return problem.scale; });
  }
}

/// A task is a slab of a tile of keys and of their values. An absent Stack has no columns.
template <class T>
__global__ void __launch_bounds__(kBlock)
    pull_back_keys(const __grid_constant__ Saved<T> saved, const __grid_constant__ Stack d_k,
                   const __grid_constant__ Stack d_v, std::int64_t slabs, std::int64_t tasks) {
  const Problem<T>& problem = saved.problem;
  for (std::int64_t task = blockIdx.x; task < tasks; task += gridDim.x) {
    const std::int64_t column = task % slabs * kSlab<T>;
    const std::int64_t key = task / slabs % problem.key_tiles() * kTile;
    const Head first = problem.head_at(task / slabs / problem.key_tiles() * problem.group);
    Sums<T> keys;
    Sums<T> values;
    for (std::int64_t step = 0; step < problem.group * problem.query_tiles(); ++step) {
      const Head head{first.entry, first.number + step / problem.query_tiles()};
      const std::int64_t query = step % problem.query_tiles() * kTile;
      Registers<T> weights;
      Registers<T> d_scores;
      if (!saved.differentiate(weights, d_scores, head, query, key)) {
        continue;
      }
      if (column < d_k.columns) {
        share<Over::queries>(d_scores);
        add_weighted(keys, problem.q.tile(head, query), column);
      }
      if (column < d_v.columns) {
        share<Over::queries>(weights);
        add_weighted(values, saved.d_result.tile(head, query), column);
      }
    }
    const Head key_head = problem.key_head(first);
    store_sums(d_k.tile(key_head, key), column, keys, [&](int /*row*/) { return problem.scale; });
    store_sums(d_v.tile(key_head, key), column, values, [](int /*row*/) { return T{1}; });
  }
}

/// A task is one part of a tile of the bias.
template <class T>
__global__ void __launch_bounds__(kBlock)
    pull_back_bias(const __grid_constant__ Saved<T> saved, const __grid_constant__ BiasPlan plan,
                   std::int64_t tasks) {
  const Problem<T>& problem = saved.problem;
  const std::int64_t keys = problem.k.rows;
  const std::int64_t row_tiles = divide_up(plan.rows, kTile);
  const std::int64_t summed_tiles = plan.rows == 1 ? problem.query_tiles() : 1;
  for (std::int64_t task = blockIdx.x; task < tasks; task += gridDim.x) {
    const std::int64_t key = task % problem.key_tiles() * kTile;
    const std::int64_t row = task / problem.key_tiles() % row_tiles * kTile;
    const std::int64_t matrix = task / problem.key_tiles() / row_tiles;
    const std::int64_t first_head = plan.plane_heads(matrix % plan.planes).of[0];
    Registers<T> sums;
    for (std::int64_t step = matrix / plan.planes; step < plan.steps; step += plan.parts) {
      const Head head = problem.head_at(first_head + plan.sharing_heads(step / summed_tiles).of[0]);
      const std::int64_t query = row + step % summed_tiles * kTile;
      Registers<T> weights;
      if (Registers<T> d_scores; saved.differentiate(weights, d_scores, head, query, key)) {
        for_each_own([&](int i, int j) { sums.at[i][j] += d_scores.at[i][j]; });
      }
    }
    const Matrix to{
        plan.sums, plan.dtype, (matrix * plan.rows + row) * keys,
        keys,      1,          static_cast<int>(least<std::int64_t>(plan.rows - row, kTile)),
        keys};
    if (plan.rows > 1) {
      for_each_own(
          [&](int i, int j) { to.store(own_row() + i, key + own_column() + j, sums.at[i][j]); });
      continue;
    }
    share<Over::queries>(sums);
    if (thread_in_block() < kTile) {
      T total = 0;
      for (int query = 0; query < kTile; ++query) {
        total += shared_weights<T>()[query * kPitch + thread_in_block()];
      }
      to.store(0, key + thread_in_block(), total);
    }
    __syncthreads();
  }
}

/// `to` is one row, and `from` has a row like it for each part.
template <class T>
__global__ void __launch_bounds__(kBlock) add_parts(Matrix to, const T* from, std::int64_t parts) {
  for (std::int64_t item = first_item(); item < to.columns; item += item_step()) {
    T total = 0;
    for (std::int64_t part = 0; part < parts; ++part) {
      total += from[part * to.columns + item];
    }
    to.store(0, item, total);
  }
}

template <class T>
void queue_bias(Stream& stream, const Saved<T>& saved, const View& q, const View& d_bias) {
  const Problem<T>& problem = saved.problem;
  if (d_bias.shape[d_bias.rank - 1] == 1) {
    // A softmax does not notice what is added to all its scores.
    fill(stream, d_bias, 0);
    return;
  }
  Walk<1> planes;
  Walk<1> sharing;
  std::int64_t stride = problem.entries * problem.heads;
  for (int axis = 0; axis < q.rank - 2; ++axis) {
    const std::int64_t size = axis < q.rank - 3 ? q.shape[axis] : problem.heads;
    stride /= size;
    (d_bias.shape[axis] > 1 ? planes : sharing).push(size, {{stride}});
  }
  const std::int64_t rows = d_bias.shape[d_bias.rank - 2];
  const std::int64_t steps = sharing.count() * (rows == 1 ? problem.query_tiles() : 1);
  const std::int64_t tiles = planes.count() * divide_up(rows, kTile) * problem.key_tiles();
  // Enough parts to fill the GPU, as long as their sums are no larger than q.
  constexpr std::int64_t kBlocksPerMultiprocessor = 8;
  const std::int64_t filling =
      divide_up(kBlocksPerMultiprocessor * stream.multiprocessors(), tiles);
  const std::int64_t affordable =
      q.size() * itemsize(q.dtype) / (d_bias.size() * itemsize(dtype_of<T>));
  const std::int64_t parts = most(least(least(filling, affordable), steps), 1);
  const Scratch<T> sums(stream, parts > 1 ? parts * d_bias.size() : 0);
  const BiasPlan plan{planes.indexer(),
                      sharing.indexer(),
                      planes.count(),
                      rows,
                      steps,
                      parts,
                      parts > 1 ? static_cast<void*>(sums.get()) : d_bias.data,
                      parts > 1 ? dtype_of<T> : d_bias.dtype};
  if (rows == 1 || !halves::pull_back_bias(stream, saved, plan, parts * tiles)) {
    launch(stream, pull_back_bias<T>, grid_of<T>(stream, parts * tiles), saved, plan,
           parts * tiles);
  }
  if (parts > 1) {
    launch(stream, add_parts<T>, grid_for(stream, d_bias.size()),
           Matrix{d_bias.data, d_bias.dtype, 0, 0, 1, 1, d_bias.size()}, sums.get(), parts);
  }
}

template <class T>
void backward_as(Stream& stream, const Job& job) {
  const auto& attributes = job.attributes<backend::AttentionAttributes>();
  const View& q = job.inputs[0];
  const std::span<const View> last = job.inputs.last(3);
  const Operands<T> operands(stream, job.inputs.first(job.inputs.size() - 3), attributes);
  const Problem<T>& problem = operands.problem();
  const std::int64_t heads = problem.entries * problem.heads;
  const Scratch<T> means(stream, heads * problem.q.rows);
  const Saved<T> saved{problem, Stack::of_scores(last[1], q, problem.q.rows, 2),
                       Stack::of_vectors(last[2]), means.get()};
  launch(stream, find_means<T>, grid_for(stream, heads * problem.q.rows), saved,
         Stack::of_vectors(last[0]));

  Stack d_vectors[3];
  const View* output = job.outputs.data();
  for (const std::int64_t input : attributes.wanted) {
    if (input < 3) {
      d_vectors[input] = Stack::of_vectors(*output++);
    } else {
      queue_bias(stream, saved, q, *output++);
    }
  }
  const auto& [d_q, d_k, d_v] = d_vectors;
  if (halves::pull_back_vectors(stream, saved, d_q, d_k, d_v)) {
    return;
  }
  const std::int64_t query_slabs = divide_up(d_q.columns, kSlab<T>);
  const std::int64_t query_tasks = heads * problem.query_tiles() * query_slabs;
  launch(stream, pull_back_queries<T>, grid_of<T>(stream, query_tasks), saved, d_q, query_slabs,
         query_tasks);
  const std::int64_t key_slabs = divide_up(most(d_k.columns, d_v.columns), kSlab<T>);
  const std::int64_t key_tasks = heads / problem.group * problem.key_tiles() * key_slabs;
  launch(stream, pull_back_keys<T>, grid_of<T>(stream, key_tasks), saved, d_k, d_v, key_slabs,
         key_tasks);
}

}  // namespace

void backward(Stream& stream, const Job& job) {
  if (has_scores(job)) {
    (job.inputs[0].dtype == float64 ? backward_as<double> : backward_as<float>)(stream, job);
    return;
  }
  for (const View& cotangent : job.outputs) {
    fill(stream, cotangent, 0);
  }
}

}  // namespace tendril::detail::gpu::attention
