#pragma once

#include <optional>
#include <string>

#include <tendril/backend/interpreter.hpp>

#include "control/stepping.hpp"
#include "program/split.hpp"

// The primitive `loop`, which serves both scan and while_loop.

namespace tendril::detail {

/// Its inputs are the carry, the tensors that it slices, and the captures. The body takes the same
/// with a slice of each, and gives the next carry and then outputs, which the loop stacks.
struct Loop {
  std::size_t first_capture() const { return carry_count + sliced_count; }
  Specs output_specs() const;
  std::string to_string() const;

  /// The marks of the inputs, with those of the carry that `flow` reaches after some steps.
  Marks settle(Marks inputs, Flow flow) const;

  ProgramPointer body;
  std::size_t carry_count;
  std::size_t sliced_count;
  /// Without one, the loop goes on while its first carry, a 0-d bool, is true. It then has no
  /// slices and no outputs, since their shapes would depend on the data.
  std::optional<StepOrder> order;
};

/// Runs the body of a loop. What does not change between steps is computed at the first.
class Body {
 public:
  Body(const Loop& loop, Tensors captures);

  /// From the carry and the slices to the next carry and the outputs.
  Tensors operator()(Tensors given);

 private:
  /// It owns `parts_`.
  ProgramPointer program_;
  const Split& parts_;
  /// The captures, and then what follows from them alone.
  Tensors fixed_;
  bool has_started_ = false;
};

Tensors dispatch_loop(Loop loop, Tensors inputs);

/// Records `step` as the body of a loop, and runs that. `step` takes the carry and a slice of each
/// of `xs`, and gives the next carry and outputs.
Tensors record_loop(LeafFunction step, Tensors carry, Tensors xs, std::optional<StepOrder> order);

/// A loop with a test as one with a length, whose steps do nothing once the first carry is false.
Tensors record_bounded_loop(LeafFunction step, Tensors carry, std::int64_t most_steps);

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
