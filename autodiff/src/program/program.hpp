#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/owned_attributes.hpp"
#include "program/memo.hpp"
#include "state/leaves.hpp"

namespace tendril::detail {

/// The number of a value in a Program.
using Value = std::int32_t;
using Values = std::vector<Value>;

/// The calls that a function made, in order. It holds no tracer, so it may outlive any transform.
/// Each value is assigned once, and a step's outputs have consecutive numbers.
struct Program {
  struct Step {
    const backend::Primitive* primitive;
    OwnedAttributes attributes;
    Values inputs;
    Values outputs;
  };

  /// Says that the program does what `program` would for each example of some inputs.
  struct Examples {
    std::shared_ptr<const Program> program;
    Marks has_batch;
  };

  Specs specs_of(const Values& values) const;

  /// Adds a value that nothing assigns yet.
  Value add_value(backend::Spec spec);

  /// One line for each step, such as "%2 = add(%0, %1)".
  std::string to_string() const;

  Specs specs;  ///< Of every value.
  Values inputs;
  Values outputs;
  std::vector<std::pair<Value, Tensor>> constants;
  std::vector<Step> steps;
  std::optional<Examples> examples{};
  Memo memo{};
};

/// A program never changes once it is shared.
using ProgramPointer = std::shared_ptr<const Program>;

ProgramPointer shared(Program program);

/// The parts of a printed program: "%0, %1", a step with its newline, and indented text in braces.
std::string listed(const Values& values);
std::string line_of(const Program::Step& step);
std::string as_block(std::string_view heading, std::string_view lines);

}  // namespace tendril::detail
