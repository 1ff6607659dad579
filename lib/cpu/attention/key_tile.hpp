#pragma once

#include <cstdint>

#include "cpu/attention/problem.hpp"
#include "cpu/attention/terms.hpp"

namespace tendril::detail::cpu::attention {

/// Walks the keys of one head tile by tile. A tile holds dense copies of the keys and values that
/// are not hidden from all queries, one to a row.
template <class T>
class KeyTile {
 public:
  /// `block` is the most queries that `face` is given.
  KeyTile(const Problem<T>& problem, const PairTerms<T>& pair_terms, std::int64_t block);

  /// The most rows in a tile.
  std::int64_t capacity() const { return capacity_; }

  /// Goes to just before the first tile that these queries see.
  void start(const Index& head, Range queries);

  /// Loads the next tile that has any rows, if there is one.
  bool advance();

  std::int64_t rows() const { return rows_; }
  std::int64_t first_key() const { return first_key_; }

  /// Where each row's key lies, counted from `first_key()`.
  const std::int32_t* positions() const { return positions_.data(); }

  /// Turns to some queries, from the start of a panel on. Gives the rows that they may see.
  Range face(Range queries);

  // These are about the rows that `face` gave.
  Matrix<T> keys() const;
  Matrix<T> values() const;

  /// For one panel of the queries that are faced, with a row of `products` for each key.
  ScorePanel<T> panel(Range queries, T* products, std::int64_t stride) const;

 private:
  void find_visible_keys(Range keys);
  void read(T* to, std::int64_t stride, std::int64_t width, const Planes& from) const;
  void read_pair_terms();
  bool is_hidden(std::int64_t row) const;

  const Problem<T>& problem_;
  const PairTerms<T>& pair_terms_;
  KeyTerms<T> key_terms_;
  std::int64_t capacity_;

  Index head_;
  Range remaining_;
  std::int64_t step_ = 0;

  std::int64_t first_key_ = 0;
  std::int64_t rows_ = 0;
  Buffer<std::int32_t> positions_;
  Buffer<T> row_terms_;
  Buffer<T> keys_;
  Buffer<T> values_;

  Range queries_;
  Range faced_;
  /// The pair terms of the first panel from position 0 on, and the distance to the next panel's.
  const T* panels_ = nullptr;
  std::int64_t panel_stride_ = 0;
  Buffer<T> own_panels_;
  Buffer<T> spare_;
};

}  // namespace tendril::detail::cpu::attention
