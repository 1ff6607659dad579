#pragma once

#include "distributed/transport.hpp"

namespace tendril::detail::dist {

struct Connection {
  /// Null for a process that is alone.
  Transport* transport = nullptr;
  Place place;
};

/// Loads and starts the MPI module if a launcher has started this process among others, or the
/// program has started MPI. Throws WorldError if it cannot reach the others. `on_end` is as for
/// `Transport::start`.
Connection connect(void (*on_end)());

}  // namespace tendril::detail::dist
