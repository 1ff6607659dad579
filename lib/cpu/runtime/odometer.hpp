#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/array_view.hpp"

namespace tendril::detail::cpu {

/// Visits the positions of nested loops in order, keeping an offset into each of `Arrays` arrays.
template <std::size_t Arrays>
class Odometer {
 public:
  struct Loop {
    std::int64_t count;
    std::array<std::int64_t, Arrays> steps;
  };

  /// Starts `position` steps in. The loops are outermost first, not empty, and outlive this.
  Odometer(std::span<const Loop> loops, std::int64_t position) : loops_(loops) {
    for (std::size_t loop = loops_.size(); loop-- > 0;) {
      indices_[loop] = 0;
      if (position > 0) {
        move(loop, position % loops_[loop].count);
        position /= loops_[loop].count;
      }
    }
  }

  void advance() {
    for (std::size_t loop = loops_.size(); loop-- > 0;) {
      if (indices_[loop] + 1 < loops_[loop].count) {
        move(loop, 1);
        return;
      }
      move(loop, -indices_[loop]);
    }
  }

  std::int64_t index(std::size_t loop) const { return indices_[loop]; }
  std::int64_t offset(std::size_t array) const { return offsets_[array]; }

 private:
  void move(std::size_t loop, std::int64_t steps) {
    indices_[loop] += steps;
    for (std::size_t array = 0; array < Arrays; ++array) {
      offsets_[array] += steps * loops_[loop].steps[array];
    }
  }

  std::span<const Loop> loops_;
  std::array<std::int64_t, Arrays> offsets_{};
  std::array<std::int64_t, kMaxRank> indices_;
};

}  // namespace tendril::detail::cpu
