#pragma once

#include <tendril/backend/primitive.hpp>

namespace tendril::detail {

/// Counts a call that `device` leaves to the CPU, and warns or throws if the policy says so.
void note_fallback(const backend::Call& call, Device device);

}  // namespace tendril::detail
