#pragma once

#include <string_view>

#include <tendril/transforms/closure.hpp>

#include "program/program.hpp"

namespace tendril::detail {

/// The program takes the leaves of the arguments, and then the captures.
struct Conversion {
  ProgramPointer program;
  Tensors captures;
  FlatTrees results;
  bool holds_everywhere;
};

Conversion convert(std::string_view op, FlatFunction function, const FlatTrees& arguments,
                   Reading reading);

}  // namespace tendril::detail
