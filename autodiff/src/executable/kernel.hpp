#pragma once

#include <string>
#include <vector>

#include "cpu/codegen/routine.hpp"
#include "lowering/graph.hpp"
#include "program/program.hpp"

namespace tendril::detail {

/// Some steps of a program as generated code: the attributes of the primitive `kernel`.
struct Kernel {
  std::string to_string() const { return as_block("", steps.to_string()); }

  /// What it stands for.
  Program steps;
  cpu::Routine routine;
  /// Where one addition of the processor takes 1.
  double time;
  std::vector<lowering::Failure> failures;
  /// The constants that the routine reads.
  std::vector<Tensor> arrays;
};

/// Its `primitive` and `attributes` run the kernel.
Program::Step step_for(Kernel kernel, Values inputs, Values outputs);

/// Null for any other step.
const Kernel* kernel_of(const Program::Step& step);

}  // namespace tendril::detail
