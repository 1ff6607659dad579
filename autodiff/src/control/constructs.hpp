#pragma once

#include <cstdint>

#include "../leaves.hpp"

// Control flow on lists of tensors. The functions have no effect on any Variable, and may be
// recorded instead of run. A predicate is a 0-d bool.

namespace tendril::detail {

using Thunk = FunctionRef<Tensors()>;

/// The results of one of two functions, which give the same specs.
Tensors select_branch(const Tensor& predicate, Thunk on_true, Thunk on_false);

/// Replaces `state` with `step(state)` while its first tensor is true.
Tensors repeat(LeafFunction step, Tensors state);

struct Sweep {
  std::int64_t length;
  bool reverse;

  /// The slice that a step works on.
  std::int64_t index(std::int64_t step) const { return reverse ? length - 1 - step : step; }
};

/// `step` takes the carry and a slice of each of `xs`, and gives the next carry and outputs. The
/// results are the last carry and the stacked outputs.
Tensors sweep(LeafFunction step, Tensors carry, const Tensors& xs, Sweep order);

/// One tensor from each step, stacked in the order of the slices.
Tensor stack_steps(Tensors slices, Sweep order);

inline constexpr TracerKind kCond{
    .transform = "cond",
    .has_real_value = false,
    .remedy = "its predicate is traced, so both branches are recorded; use hook to see a value",
};

inline constexpr TracerKind kWhileLoop{
    .transform = "while_loop",
    .has_real_value = false,
    .remedy = "its test is traced, so the body is recorded; use hook to see a value",
};

inline constexpr TracerKind kScan{
    .transform = "scan",
    .has_real_value = false,
    .remedy = "under jit, or with no steps, the body is recorded; use hook to see a value",
};

}  // namespace tendril::detail
