#pragma once

#include "interpreters/tape.hpp"

// Reverse mode of the primitive `loop`.

namespace tendril::detail {

bool loop_linearize(Linearize& rule);
void loop_vjp(backend::Backward& rule);

}  // namespace tendril::detail
