#pragma once

#include <cstdint>

// Note [Scores are transposed]
// A tile of scores has a row for each key and a lane for each query. The softmax then never crosses
// lanes, keys and values are only ever broadcast, so their width does not matter, and a hidden key
// is a row that is left out.

namespace tendril::detail::cpu {

/// The products of some keys with one panel of queries, and what makes scores of them.
template <class T>
struct ScorePanel {
  T* products;
  std::int64_t stride;
  std::int64_t keys;
  /// A multiple of `AttentionLoops::column_step`.
  std::int64_t columns;
  /// Where each key lies in its tile, in ascending order.
  const std::int32_t* positions;
  /// Null, or a row of `AttentionLoops::panel_width` terms for each position.
  const T* pair_terms;
  /// Null, or one term for each key.
  const T* key_terms;
  /// Column `c` sees the positions up to `c + diagonal`.
  std::int64_t diagonal;
};

/// What the keys so far add up to, for each query.
template <class T>
struct RunningSoftmax {
  T* largest;
  /// The sum of `exp(score - largest)`.
  T* total;
  /// The values, weighted in the same way: `width` numbers for each query, `stride` apart.
  T* weighted;
  std::int64_t width;
  std::int64_t stride;
};

template <class T>
struct AttentionLoops {
  std::int64_t lanes;
  std::int64_t column_step;
  std::int64_t panel_width;

  /// Turns the products into `exp(score - largest)`, having moved `running` on to the new largest
  /// scores. The caller then adds the new values to `weighted`.
  void (*absorb_panel)(const ScorePanel<T>& panel, const RunningSoftmax<T>& running);

  /// The same for one query, whose products, terms and `weighted` are contiguous.
  void (*absorb_row)(T* products, const T* terms, std::int64_t keys,
                     const RunningSoftmax<T>& running);

  /// Turns the products into `exp(score - largest)`, and `d` into those times `d - mean`.
  void (*differentiate_panel)(const ScorePanel<T>& panel, T* d, const T* largest, const T* mean);

  /// Adds row `i` of `from` to row `positions[i]` of `to`. `columns` is a multiple of `lanes`.
  void (*add_rows)(T* to, std::int64_t to_stride, const std::int32_t* positions, const T* from,
                   std::int64_t from_stride, std::int64_t rows, std::int64_t columns);

  /// Adds the sum of row `i` of `from` to `to[positions[i]]`.
  void (*add_row_sums)(T* to, const std::int32_t* positions, const T* from,
                       std::int64_t from_stride, std::int64_t rows, std::int64_t columns);
};

struct AttentionKernels {
  AttentionLoops<float> float32;
  AttentionLoops<double> float64;
};

}  // namespace tendril::detail::cpu
