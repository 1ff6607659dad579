#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <tendril/backend/interpreter.hpp>

#include "core/owned_attributes.hpp"
#include "leaves.hpp"

namespace tendril::detail {

/// Whether a replay makes the calls that have effects. One that only recomputes values does not.
enum class Effects { keep, skip };

/// The calls that a function made, in order. It holds no tracer, so it may outlive any transform,
/// and it replays through the chain, so every transform applies to it.
struct Program {
  struct Recording;

  /// Runs `function` once on tensors that have `specs` and no values.
  static Recording record(const TracerKind& kind, LeafFunction function, const Specs& arguments);

  /// `given` are the arguments, then the recording's captures or others like them. Throws
  /// ShapeError unless they have the recorded specs.
  Tensors run(const Tensors& given, Effects effects = Effects::keep) const;

  /// Whether the primitive of some step has this property.
  bool has(bool backend::Primitive::* property) const;
  bool has_effects() const { return has(&backend::Primitive::has_effects); }

  /// Whether it would be observable to take its reverse derivative twice.
  bool has_reverse_effects() const {
    return has_effects() || has(&backend::Primitive::reverse_has_effects);
  }

  /// For each output, whether it may depend on an input that is marked.
  std::vector<bool> dependents(const std::vector<bool>& marked) const;

  /// One line for each step, such as "%2 = add(%0, %1)".
  std::string to_string() const;

  /// Values are numbered in order of appearance, and a step's outputs consecutively.
  using Values = std::vector<std::int32_t>;

  struct Step {
    const backend::Primitive* primitive;
    OwnedAttributes attributes;
    Values inputs;
    Values outputs;
  };

  Specs specs;  ///< Of every value.
  Values inputs;
  Values outputs;
  std::vector<std::pair<std::int32_t, Tensor>> constants;
  std::vector<Step> steps;
};

struct Program::Recording {
  Program program;
  /// The tracers of outer transforms that the function used without being given them.
  Tensors captures;
};

/// The parts of a printed program: "%0, %1", and a step with its newline.
std::string listed(const Program::Values& values);
std::string line_of(const Program::Step& step);

}  // namespace tendril::detail
