#pragma once

#include <tendril/backend/interpreter.hpp>

#include "program/program.hpp"

namespace tendril::detail {

/// `call` as a step without inputs and outputs. If `with_hooks` scopes have begun since `recorder`
/// did, the step opens them again around the call. See Note [Overrides].
Program::Step step_with_overrides(const Interpreter& recorder, const backend::Call& call);

}  // namespace tendril::detail
