#pragma once

#include <string_view>

#include "program/program.hpp"

namespace tendril::detail {

/// Gives `program` back, after checking what every pass relies on: each value is assigned once,
/// before it is read, a step's outputs are consecutive, a constant has its value's spec, and an
/// identity keeps its specs. Otherwise it throws std::logic_error, which names the `pass`.
Program verified(std::string_view pass, Program program);

}  // namespace tendril::detail
