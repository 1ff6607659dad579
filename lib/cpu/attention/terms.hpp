#pragma once

// The biases and the mask, as numbers to add to the scores: -inf where the mask is false.

#include <cstdint>
#include <vector>

#include "cpu/attention/problem.hpp"

namespace tendril::detail::cpu::attention {

/// The sum of some of the terms.
template <class T>
class TermSum {
 public:
  /// Of those that differ from query to query, or of the others.
  enum class Kind : std::uint8_t { by_pair, by_key };

  TermSum(const Problem<T>& problem, Kind kind);

  bool empty() const { return terms_.empty(); }

  /// Heads that have the same position in it have the same sum.
  const Grid& grid() const { return grid_; }

  /// Writes a row of `stride` elements for each key. `spare` is as large as `to`.
  void write(T* to, T* spare, std::int64_t stride, const Index& head, Range queries,
             Range keys) const;

 private:
  std::vector<Planes> terms_;
  Grid grid_;
};

/// The terms that differ from query to query, as panels. Where heads or batch entries share them,
/// and they are small beside q, k and v, they are all transposed once.
template <class T>
class PairTerms {
 public:
  explicit PairTerms(const Problem<T>& problem);

  const TermSum<T>& sum() const { return sum_; }
  bool is_packed() const { return !packed_.empty(); }

  /// The panel that starts at `query`, from key 0. The next one lies after the last key.
  const T* packed(const Index& head, std::int64_t query) const {
    return packed_.data() + (sum_.grid().position(head) * padded_queries_ + query) * keys_;
  }

 private:
  TermSum<T> sum_;
  std::int64_t padded_queries_;
  std::int64_t keys_;
  Buffer<T> packed_;
};

/// The terms that all queries share, for one head at a time.
template <class T>
class KeyTerms {
 public:
  explicit KeyTerms(const Problem<T>& problem);

  void select(const Index& head);

  /// One for each key, or null if there are no such terms.
  const T* terms() const { return terms_.empty() ? nullptr : terms_.data(); }

  /// From the first key that they leave visible to the last.
  Range extent() const { return extent_; }

 private:
  TermSum<T> sum_;
  Buffer<T> terms_;
  Range extent_;
  std::int64_t selected_ = -1;
};

/// `range` without the hidden terms at its ends.
template <class T>
Range trimmed(const T* terms, Range range) {
  while (!range.empty() && terms[range.begin] == kHidden<T>) {
    ++range.begin;
  }
  while (!range.empty() && terms[range.end - 1] == kHidden<T>) {
    --range.end;
  }
  return range;
}

}  // namespace tendril::detail::cpu::attention
