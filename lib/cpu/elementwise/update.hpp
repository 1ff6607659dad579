#pragma once

#include <cstdint>
#include <span>

#include <tendril/backend/update_attributes.hpp>

#include "base/array_view.hpp"

// All arrays are dense, and are all float32 or all float64.

namespace tendril::detail::cpu {

struct UpdateStep {
  double rate;
  double scale;
  /// For Adam.
  std::int64_t count;
};

/// Gives `to` the next values of a parameter and its moments. `from` is those and the gradient.
void update(std::span<const ArrayView> to, std::span<const ArrayView> from, const UpdateStep& step,
            const backend::UpdateAttributes& attributes);

/// Its bits do not depend on the number of threads.
double sum_of_squares(const ArrayView& x);

}  // namespace tendril::detail::cpu
