#pragma once

#include "program/composite.hpp"

// Passes that cut a part out of a program. Values keep their numbers, and steps their order.

namespace tendril::detail {

/// For each value, whether the `outputs` or, with `Effects::keep`, an effect need it. The search
/// stops at the `given` values.
Marks needed_values(const Program& program, const Values& given, const Values& outputs,
                    Effects effects);

/// The steps that lead from `inputs`, which may be any values, to `outputs`.
Program extracted(const Program& program, const Values& inputs, const Values& outputs,
                  Effects effects);

/// For each value, whether it depends on a marked input, on an effect or on a barrier.
Marks varying_values(const Program& program, const Marks& inputs);

/// A program in two parts, of which the first need not run again when only some inputs change:
///
///     inputs %0, %1               fixed: inputs %1         rest: inputs %0, %1, %2
///     %2 = exp(%1)        -->            %2 = exp(%1)            %3 = multiply(%0, %2)
///     %3 = multiply(%0, %2)              outputs %2              outputs %3
struct Split {
  /// It takes the inputs that stay.
  ProgramPointer fixed;
  /// It takes all inputs, and then the outputs of `fixed`.
  ProgramPointer rest;
};

/// For a program whose first `varying_count` inputs change. The result lives as long as it does.
const Split& split(const Program& program, std::size_t varying_count);

/// The program with an empty tensor for each output that is not `wanted`. With `Effects::skip`, it
/// throws TransformError for an effect whose result would have to be computed again.
ProgramPointer pruned(const ProgramPointer& program, const Marks& wanted, Effects effects);

ProgramPointer without_effects(const ProgramPointer& program);

}  // namespace tendril::detail
