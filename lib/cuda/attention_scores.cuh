#pragma once

// The inputs of attention, and how a block makes a tile of scores from them.

#include <cstdint>
#include <span>
#include <vector>

#include <tendril/backend/attention_attributes.hpp>

#include "cuda/attention_tiles.cuh"

namespace tendril::detail::gpu::attention {

/// The inputs of attention. Take it as a `const __grid_constant__` parameter.
template <class T>
struct Problem {
  Stack q;
  Stack k;
  Stack v;
  /// In the GPU's memory.
  const Stack* terms;
  std::int64_t term_count;
  std::int64_t entries;
  std::int64_t heads;
  /// How many heads share a key head.
  std::int64_t group;
  /// Query `i` sees the keys up to `i + diagonal`.
  std::int64_t diagonal;
  T scale;

  __host__ __device__ std::int64_t query_tiles() const { return divide_up(q.rows, kTile); }
  __host__ __device__ std::int64_t key_tiles() const { return divide_up(k.rows, kTile); }

  __device__ Head head_at(std::int64_t position) const {
    return {position / heads, position % heads};
  }
  __device__ Head key_head(Head head) const { return {head.entry, head.number / group}; }

  /// The end of the keys that a causal mask leaves to the tile of queries.
  __device__ std::int64_t keys_end(std::int64_t query) const {
    return least(k.rows, least(query + kTile, q.rows) + diagonal);
  }

  /// Gives the tile's scores, with -inf for what is hidden or outside. If that is all of them it
  /// returns false, to the whole block, and has not read the keys.
  __device__ bool score(Registers<T>& scores, Head head, std::int64_t query,
                        std::int64_t key) const {
    if (key >= keys_end(query)) {
      return false;
    }
    sum_terms(scores, head, query, key);
    if (term_count > 0) {
      int visible = 0;
      for_each_own([&](int i, int j) { visible |= scores.at[i][j] != kHidden<T> ? 1 : 0; });
      if (team_reduce(visible, kBlock, [](int a, int b) { return a | b; }) == 0) {
        return false;
      }
    }
    const Registers<T> products =
        dot_products(q.tile(head, query), scale, k.tile(key_head(head), key));
    for_each_own([&](int i, int j) {
      T& score = scores.at[i][j];
      score = score == kHidden<T> ? score : products.at[i][j] + score;
    });
    return true;
  }

 private:
  __device__ void sum_terms(Registers<T>& sums, Head head, std::int64_t query,
                            std::int64_t key) const {
    sums = {};
    const std::int64_t first_key = key + own_column();
    for (std::int64_t number = 0; number < term_count; ++number) {
      const Matrix term = terms[number].tile(head, query);
      for_each_own([&](int i, int j) {
        if (term.dtype != DType::bool_) {
          sums.at[i][j] += term.load<T>(own_row() + i, first_key + j);
        } else if (!term.is_set(own_row() + i, first_key + j)) {
          sums.at[i][j] = kHidden<T>;
        }
      });
    }
    for_each_own([&](int i, int j) {
      const std::int64_t row = query + own_row() + i;
      if (row >= q.rows || first_key + j >= k.rows || first_key + j > row + diagonal) {
        sums.at[i][j] = kHidden<T>;
      }
    });
  }
};

/// Whether there is any score that the result depends on.
inline bool has_scores(const Job& job) {
  const View& q = job.inputs[0];
  return job.inputs[2].size() > 0 && q.size(0, q.rank - 1) > 0;
}

/// A Problem that `has_scores`, with the memory that describes its terms.
template <class T>
class Operands {
 public:
  /// `inputs` are q, k, v and the terms.
  Operands(Stream& stream, std::span<const View> inputs,
           const backend::AttentionAttributes& attributes)
      : terms_(stream, std::ssize(inputs) - 3) {
    const View& q = inputs[0];
    const View& k = inputs[1];
    const std::int64_t queries = q.shape[q.rank - 3];
    const std::int64_t keys = k.shape[k.rank - 3];
    std::vector<Stack> terms;
    for (const View& term : inputs.subspan(3)) {
      terms.push_back(Stack::of_scores(term, q, queries, keys));
    }
    if (!terms.empty()) {
      stream.upload(terms_.get(), terms.data(), terms.size() * sizeof(Stack));
    }
    problem_ = {.q = Stack::of_vectors(q),
                .k = Stack::of_vectors(k),
                .v = Stack::of_vectors(inputs[2]),
                .terms = terms_.get(),
                .term_count = std::ssize(terms),
                .entries = q.size(0, q.rank - 3),
                .heads = q.shape[q.rank - 2],
                .group = q.shape[q.rank - 2] / k.shape[k.rank - 2],
                .diagonal = attributes.causal ? keys - queries : keys,
                .scale = static_cast<T>(attributes.scale)};
  }

  const Problem<T>& problem() const { return problem_; }

 private:
  Scratch<Stack> terms_;
  Problem<T> problem_;
};

/// For a kernel whose blocks step through so many tasks.
template <class T>
Grid grid_of(const Stream& stream, std::int64_t tasks) {
  return {capped_blocks(stream, tasks), kBlock, kSharedBytes<T>};
}

void backward(Stream& stream, const Job& job);

}  // namespace tendril::detail::gpu::attention
