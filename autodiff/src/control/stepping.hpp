#pragma once

#include <cstdint>

#include "state/leaves.hpp"

// Running the steps of a scan one after another.

namespace tendril::detail {

struct StepOrder {
  std::int64_t length;
  bool reverse;

  /// The slice that a step works on.
  std::int64_t index(std::int64_t step) const { return reverse ? length - 1 - step : step; }
};

/// Puts one tensor from each step together, in the order of the slices.
class Stack {
 public:
  explicit Stack(StepOrder order) : order_(order) {}

  /// That of the next step. It has the spec of those before it.
  void add(Tensor slice);

  /// Requires a tensor from every step, and at least one step.
  Tensor finish() &&;

 private:
  StepOrder order_;
  std::int64_t count_ = 0;
  /// Arrays on the CPU are copied here at once, so that nothing holds on to them.
  Tensor whole_;
  /// All others wait here.
  Tensors slices_;
};

/// `step` takes the carry and a slice of each of `xs`, and gives the next carry and outputs. The
/// results are the last carry and the stacked outputs. There is at least one step.
Tensors step_through(LeafFunction step, Tensors carry, const Tensors& xs, StepOrder order);

}  // namespace tendril::detail
