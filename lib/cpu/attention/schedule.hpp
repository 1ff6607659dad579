#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "cpu/attention/problem.hpp"

namespace tendril::detail::cpu::attention {

/// A span of one head's queries. Its unit is the key head that it reads.
struct Task {
  std::int64_t unit;
  Index head;
  Range queries;
};

/// The order of the backward pass's tasks. Those of a unit are adjacent, and so are the units that
/// share a plane of the largest bias, so that few threads need sums for the same thing.
class Schedule {
 public:
  /// Each span is a multiple of `block` queries.
  Schedule(const Grid& key_heads, std::int64_t group, std::int64_t queries, std::int64_t block,
           std::span<const ArrayView> d_biases)
      : outer_{Index(key_heads.sizes.size(), 1)},
        inner_(key_heads),
        group_(group),
        queries_(queries) {
    const std::int64_t heads = key_heads.count() * group;
    const std::int64_t spans = std::max(divide_up(queries, kSpan), num_threads() / heads);
    span_ = round_up(divide_up(queries, spans), block);
    spans_ = divide_up(queries, span_);
    if (!d_biases.empty()) {
      const Planes largest = Planes::of_scores(std::ranges::max(d_biases, {}, &ArrayView::size));
      for (std::size_t axis = 0; axis < inner_.sizes.size(); ++axis) {
        if (largest.grid().sizes[axis] > 1) {
          std::swap(outer_.sizes[axis], inner_.sizes[axis]);
        }
      }
    }
  }

  std::int64_t span() const { return span_; }
  std::int64_t task_count() const { return outer_.count() * inner_.count() * per_unit(); }

  /// The tasks of one thread.
  Range share(int part, int parts) const {
    return {part_begin(task_count(), parts, part), part_begin(task_count(), parts, part + 1)};
  }

  /// The tasks that have the same unit as this one.
  Range unit_of(std::int64_t task) const {
    return Range{0, task_count()}.part(task / per_unit(), per_unit());
  }

  Task task(std::int64_t position) const {
    const std::int64_t unit = position / per_unit();
    Index head = outer_.at(unit / inner_.count());
    std::ranges::transform(head, inner_.at(unit % inner_.count()), head.begin(), std::plus{});
    head.back() = head.back() * group_ + position / spans_ % group_;
    // From both ends in turn, so that under a causal mask equal runs are equal work.
    const std::int64_t turn = position % spans_;
    const std::int64_t span = turn % 2 == 0 ? turn / 2 : spans_ - 1 - turn / 2;
    return {unit, head, Range{0, queries_}.part(span, span_)};
  }

 private:
  std::int64_t per_unit() const { return group_ * spans_; }

  Grid outer_;
  Grid inner_;
  std::int64_t group_;
  std::int64_t queries_;
  std::int64_t span_;
  std::int64_t spans_;
};

}  // namespace tendril::detail::cpu::attention
