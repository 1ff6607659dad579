#pragma once

#include "program/program.hpp"

namespace tendril::detail {

/// The same computation without identities, dead or repeated steps, and small steps on constants.
/// Values keep their numbers, and steps their order. No arithmetic is rewritten.
///
/// A fusible step reads the source of a broadcast, and a number in place of a filled tensor, so it
/// must be run with the spec that the program gives its output, and not inferred again.
Program simplified(const Program& program);

}  // namespace tendril::detail
