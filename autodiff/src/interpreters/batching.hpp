#pragma once

#include <cstdint>
#include <vector>

#include "state/leaves.hpp"

namespace tendril::detail {

/// Tensors of which some have a batch as their first axis.
struct Batched {
  Tensors values;
  Marks has_batch;
};

/// Tensors that all have it.
Batched all_batched(Tensors values);

/// The results of `function` for each of `size` examples.
Batched run_batched(LeafFunction function, const Batched& arguments, std::int64_t size);

/// Result `i` with the batch axis, repeated along it if it is the same for all examples.
Tensor with_batch_axis(const Batched& results, std::size_t i, std::int64_t size);

/// `run_batched`, with the batch axis on every result.
Tensors map_batch(LeafFunction function, const Batched& arguments, std::int64_t size);

}  // namespace tendril::detail
