#pragma once

#include "distributed/transport.hpp"

namespace tendril::detail::dist {

struct Connection {
  /// Null for a process that is alone.
  Transport* transport = nullptr;
  Place place;
};

/// Loads and starts the MPI module if a launcher has started this process among others. Throws
/// WorldError if it then cannot reach them. `on_end` is as for `Transport::start`.
Connection connect(void (*on_end)());

}  // namespace tendril::detail::dist
