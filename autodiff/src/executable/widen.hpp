#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "core/array.hpp"
#include "program/program.hpp"

// Does to a whole program what recipes do to single tensors (Note [Constants] in core/recipe.hpp),
// so that an Executable need not follow origins as it runs. A constant that is converted to float64
// is computed in float64 instead:
//
//     %1 = full(value=0.1, dtype=float32)        %5 = full(value=0.1, dtype=float64)
//     %2 = sin(%1)                               %6 = sin(%5)
//     %3 = astype(%2, dtype=float64)      -->
//     %4 = multiply(%0, %3)                      %4 = multiply(%0, %6)
//
// The float32 steps stay for whatever else reads them.

namespace tendril::detail {

/// What matters about the origin of an input: `data`, `rounded` or `recipe`.
inline Origin input_origin(const Tensor& array) {
  const ArrayHeader& header = array_of(array);
  if (header.dtype != float32) {
    return Origin::data;
  }
  return header.origin == Origin::number ? Origin::recipe : header.origin;
}

/// The results of a program that are constants.
struct ConstantResults {
  /// Gives them their origins, and drops the results that only served as ingredients.
  void finish(std::span<const Tensor> inputs, Tensors& results) const;

  bool empty() const { return rounded.empty() && exact.empty(); }

  /// Positions among the results.
  std::vector<std::size_t> rounded;
  std::vector<std::size_t> exact;
  /// Computes `exact` in float64. It takes these inputs, and then the ingredient results.
  std::shared_ptr<const Program> recipe;
  std::vector<std::size_t> ingredient_inputs;
  /// How many results follow those of the recorded program.
  std::size_t ingredient_results = 0;
};

struct Widened {
  /// It has only Tendril's plain `full` and `astype`, and its results are all data.
  Program program;
  ConstantResults constants;
  /// The conversions that were replaced, then the complements of the ingredient results. Where
  /// these are equal, the programs compute the same.
  Values changes;
  /// Whether the answer depends on origins that are known only as the program runs, inside a loop
  /// or a branch. The recorded program must then run op by op.
  bool needs_replay = false;
};

/// `origins` has the `input_origin` of each input.
Widened widened(const Program& program, std::span<const Origin> origins);

}  // namespace tendril::detail
