#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <vector>

#include "cpu/attention/problem.hpp"

namespace tendril::detail::cpu::attention {

/// Sums the cotangents of the scores down to the shape of one bias. Each thread has sums of its own
/// for the planes that it touches, and they are added in a fixed order, so the bits
/// depend only on the number of threads.
template <class T>
class BiasGradient {
 public:
  /// The cotangents come `block` queries at a time, to one of `parts` threads.
  BiasGradient(const Problem<T>& problem, const ArrayView& output, std::int64_t block, int parts)
      : problem_(problem),
        output_(Planes::of_scores(output)),
        queries_(output.shape[output.rank - 2]),
        block_(queries_ == 1 ? 1 : std::min(block, round_up(queries_, problem.loops.lanes))),
        blocks_(divide_up(queries_, block_)),
        shares_(parts) {}

  /// Notes that a thread will add to this head.
  void expect(int part, const Index& head) {
    Range& planes = shares_[part].planes;
    const std::int64_t plane = output_.grid().position(head);
    planes = {std::min(planes.begin, plane), std::max(planes.end, plane + 1)};
  }

  double expected_bytes() const {
    double bytes = 0;
    for (const Share& share : shares_) {
      bytes += static_cast<double>(share.planes.size() * blocks_ * block_size() * sizeof(T));
    }
    return bytes;
  }

  void allocate(int part) {
    shares_[part].sums.resize(shares_[part].planes.size() * blocks_ * block_size());
  }

  /// Row `i` of `d` belongs to key `first_key + positions[i]`, and has a column for each query.
  void add(int part, const Index& head, Range queries, std::int64_t first_key,
           const std::int32_t* positions, const Matrix<T>& d, std::int64_t rows) {
    const std::int64_t block = queries_ == 1 ? 0 : queries.begin / block_;
    T* const sums =
        sums_of(shares_[part], output_.grid().position(head), block) + first_key * block_;
    if (queries_ > 1) {
      problem_.loops.add_rows(sums, block_, positions, d.data, d.row_stride, rows,
                              round_up(queries.size(), problem_.loops.lanes));
    } else {
      problem_.loops.add_row_sums(sums, positions, d.data, d.row_stride, rows, queries.size());
    }
  }

  void write() {
    constexpr std::int64_t kGrain = 32'768;
    parallel_for(output_.grid().count() * blocks_, kGrain / block_size(),
                 [&](std::int64_t i, std::int64_t end) {
                   for (; i < end; ++i) {
                     write_block(i / blocks_, i % blocks_);
                   }
                 });
  }

 private:
  struct Share {
    Range planes{std::numeric_limits<std::int64_t>::max(), 0};
    /// [plane, block, key, query in the block].
    Buffer<T> sums;
  };

  std::int64_t block_size() const { return problem_.keys * block_; }

  T* sums_of(Share& share, std::int64_t plane, std::int64_t block) const {
    return &share.sums[((plane - share.planes.begin) * blocks_ + block) * block_size()];
  }

  void write_block(std::int64_t plane, std::int64_t block) {
    T* total = nullptr;
    for (Share& share : shares_) {
      if (plane < share.planes.begin || plane >= share.planes.end) {
        continue;
      }
      T* const sums = sums_of(share, plane, block);
      if (total == nullptr) {
        total = sums;
      } else {
        std::transform(total, total + block_size(), sums, total, std::plus{});
      }
    }
    const Range queries = Range{0, queries_}.part(block, block_);
    copy_plane(output_.at(output_.grid().at(plane)).from(queries.begin),
               plane_of(total, block_).transposed(), queries.size(), problem_.keys);
  }

  const Problem<T>& problem_;
  Planes output_;
  /// The bias's own, so 1 if all queries share it.
  std::int64_t queries_;
  std::int64_t block_;
  std::int64_t blocks_;
  std::vector<Share> shares_;
};

}  // namespace tendril::detail::cpu::attention
