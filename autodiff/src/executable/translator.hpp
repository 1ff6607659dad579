#pragma once

#include <string_view>

#include "lowering/graph.hpp"
#include "program/steps.hpp"

namespace tendril::detail {

/// Adds the steps of programs to a Graph. See Note [Lowering].
class Translator {
 public:
  /// With `is_optional`, the steps could run op by op instead.
  Translator(lowering::Graph& graph, bool is_optional) : graph_(graph), is_optional_(is_optional) {}

  lowering::Graph& graph() const { return graph_; }

  /// False if the step is sure to be refused.
  bool may_lower(const Program& program, const Program::Step& step) const;

  // These throw Unsupported.

  /// The outputs of a step of a simplified program.
  lowering::Nodes add(const Program& program, const Program::Step& step,
                      const lowering::Nodes& inputs);

  /// The outputs of a program as it was recorded.
  lowering::Nodes add(const Program& recorded, const lowering::Nodes& inputs);

  /// All that it has met.
  const PrimitiveSet& ops() const { return ops_; }

  /// After a refusal, the op and the dtype that it takes.
  std::string_view refused_op() const { return op_; }
  DType refused_dtype() const { return dtype_; }

 private:
  Program prepared(const Program& recorded) const;
  void charge(const Program& program, const Program::Step& step);

  lowering::Graph& graph_;
  bool is_optional_;
  PrimitiveSet ops_;
  std::string_view op_ = "an argument";
  DType dtype_ = bool_;
};

}  // namespace tendril::detail
