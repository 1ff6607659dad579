#pragma once

// What the kernels of attention's backward pass are given.

#include <cstdint>

#include "cuda/attention_scores.cuh"

namespace tendril::detail::gpu::attention {

/// The inputs, and what the forward pass gave. Take it as a `const __grid_constant__` parameter.
template <class T>
struct Saved {
  Problem<T> problem;
  Stack log_sum_exp;
  Stack d_result;
  /// [entries, heads, queries]: the mean of the weights' cotangents under the softmax.
  T* means;

  __device__ std::int64_t place_of(Head head, std::int64_t query) const {
    return (head.entry * problem.heads + head.number) * problem.q.rows + query;
  }

  /// Gives a tile's weights and the cotangents of its scores, unless `Problem::score` is false.
  __device__ bool differentiate(Registers<T>& weights, Registers<T>& d_scores, Head head,
                                std::int64_t query, std::int64_t key) const {
    if (!problem.score(weights, head, query, key)) {
      return false;
    }
    d_scores =
        dot_products(d_result.tile(head, query), T{1}, problem.v.tile(problem.key_head(head), key));
    const Matrix parts = log_sum_exp.tile(head, query);
#pragma unroll
    for (int i = 0; i < kOwn; ++i) {
      const int row = own_row() + i;
      const T largest = parts.load<T>(row, 0);
      const T share = share_of(parts.load<T>(row, 1));
      const T mean = row < parts.rows ? means[place_of(head, query + row)] : 0;
#pragma unroll
      for (int j = 0; j < kOwn; ++j) {
        weights.at[i][j] = ::exp(weights.at[i][j] - largest) * share;
        d_scores.at[i][j] = weights.at[i][j] * (d_scores.at[i][j] - mean);
      }
    }
    return true;
  }
};

/// How the cotangents of the scores add up to that of a bias [planes, queries or 1, keys].
struct BiasPlan {
  /// From a plane, and from one of the heads that share it, to parts of a head's position.
  Indexer<1> plane_heads;
  Indexer<1> sharing_heads;
  std::int64_t planes;
  std::int64_t rows;
  /// How many tiles of scores add up to one of the bias's.
  std::int64_t steps;
  /// The steps are dealt to this many blocks, each with sums of its own.
  std::int64_t parts;
  /// [parts, planes, rows, keys].
  void* sums;
  DType dtype;
};

}  // namespace tendril::detail::gpu::attention
