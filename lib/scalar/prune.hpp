#pragma once

#include "scalar/code.hpp"

namespace tendril::detail::scalar {

/// Takes out of their regions the instructions, carries and regions that no store or check needs.
void prune(Code& code);

}  // namespace tendril::detail::scalar
